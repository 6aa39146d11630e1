/* The GPU self-test: a job that exceeds --gpu, and checks what a kernel computes there. */
#pragma once

#include "tools/doctor/gpu/survey.h"

#define OVERFLOW_SELF_TEST "overflow"

void check_overflow(const struct gpus *gpus);

/* The self-test's job. */
void overflow_job(void);
