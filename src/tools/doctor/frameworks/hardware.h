/* Verdicts on a framework's build against the driver and the cards. */
#pragma once

#include "tools/doctor/frameworks/installation.h"
#include "tools/doctor/gpu/survey.h"

/* Says nothing if all is well. */
void judge_hardware(const struct installation *it, const struct gpus *gpus);
