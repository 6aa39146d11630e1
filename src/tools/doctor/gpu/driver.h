/* The verdict on the CUDA driver. */
#pragma once

#include "tools/doctor/child.h"
#include "tools/doctor/gpu/survey.h"

void judge_driver(const struct gpus *gpus, bool has_nvidia_card);

/* For one that has crashed or hung in `survey`. */
void report_driver_mishap(const struct child *survey);
