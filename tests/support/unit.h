#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/sys.h"
#include "job/job.h"
#include "support/random.h"

#define TEST(name) static void name(__attribute__((unused)) void **state)

/* Makes this process a job of its own that spills into the working folder. */
static inline void start_job(struct job_settings settings)
{
    char address[JOB_ADDRESS_SIZE];
    settings.spill_dir[0] = '.';
    CHECK(job_create(&settings, address) == 0);
}
