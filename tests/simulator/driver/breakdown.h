/* SIM_HANG and SIM_CRASH, for the simulated driver and NVML alike. */
#pragma once

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static inline void break_down_if_asked(const char *function)
{
    const char *hanging = getenv("SIM_HANG");
    const char *crashing = getenv("SIM_CRASH");
    while (hanging && strcmp(hanging, function) == 0)
        pause();
    if (crashing && strcmp(crashing, function) == 0)
        abort();
}
