/* From a failure's figures to its cause. */
#pragma once

#include "tools/explain/judge/context.h"

enum cause {
    CAUSE_UNKNOWN,
    CAUSE_DEVICE_FULL,
    CAUSE_OVERSIZED_REQUEST,
    CAUSE_FRAGMENTATION,
    CAUSE_OTHER_PROCESS,
    CAUSE_HOST_RAM,
    CAUSE_SHARED_MEMORY,
    CAUSE_VERSION_MISMATCH,
    CAUSE_NOT_MEMORY,
};

struct verdict {
    enum cause cause;
    uint64_t requested, capacity; /* as the log states them, or zero */
    uint64_t demand;              /* the request, or else the size worked out from a shape */
    bool can_spill;
    struct text account, fix; /* what happened; the format's own remedy, if it has one */
    const char *missing;      /* what the log would have to show to settle the cause */
};

struct verdict verdict_on(const struct failure *failure, const struct context *context);
