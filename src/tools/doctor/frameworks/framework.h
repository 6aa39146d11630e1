/* The lines about one framework, from what the probe has gathered. */
#pragma once

#include "tools/doctor/child.h"
#include "tools/doctor/frameworks/catalogue.h"
#include "tools/doctor/gpu/survey.h"

void judge_framework(const struct framework *framework, const struct child *probe,
                     const struct gpus *gpus);
