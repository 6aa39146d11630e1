/* A cache that moves each piece at the last moment and in no time: the bound for a real one. */
#pragma once

#include "runtime/pager/trace.h"

enum ideal_rule { RULE_LRU, RULE_BELADY };

struct traffic {
    uint64_t written, read;
};

/* Adds to one of `steps` for each step. A `limit` of 0 stands for the trace's own. */
void ideal_cache_replay(const struct trace_event *events, size_t count, enum ideal_rule rule,
                        uint64_t limit, struct traffic *steps);
