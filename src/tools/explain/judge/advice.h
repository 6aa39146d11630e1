/* What to do about a verdict, most useful first. */
#pragma once

#include "tools/explain/judge/cause.h"

enum { MAX_REMEDIES = 4 };

struct advice {
    size_t count;
    struct text items[MAX_REMEDIES + 1]; /* the last may say what the log is missing */
};

struct advice advice_for(const struct failure *failure, const struct context *context,
                         const struct verdict *verdict);
