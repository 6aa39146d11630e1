/* Whether RAM can be pinned, which overflow needs. */
#pragma once

#include "setup/machine/limits.h"
#include "tools/doctor/gpu/survey.h"

/* How much the driver was asked to pin, and how much it did; zeros if it could not be asked. */
struct pinning {
    uint64_t tried, pinned;
};

/* Has the driver pin a modest part of the available RAM. */
struct pinning pinning_measure(const struct gpus *gpus, uint64_t available);

void check_pinning(const struct machine_limits *limits, struct pinning pinning);
