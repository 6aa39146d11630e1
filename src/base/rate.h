/* Two ways to keep optional work in proportion. Both take the time from their caller. */
#pragma once

#include "base/sys.h"

#include <stdatomic.h>

/* A token bucket, filled by events and not by time. The caller locks. */
struct token_bucket {
    uint64_t tokens;
};

static inline void bucket_add(struct token_bucket *bucket, uint64_t tokens, uint64_t capacity)
{
    bucket->tokens = min_u64(bucket->tokens + tokens, capacity);
}

/* Work may start while there is any token, so this may ask for more than there are. */
static inline void bucket_take(struct token_bucket *bucket, uint64_t tokens)
{
    bucket->tokens = sub_sat(bucket->tokens, tokens);
}

/* After a run that took t, a task rests for t * `rest_factor`. Times are in nanoseconds. */
struct duty_rule {
    uint64_t rest_factor;
    uint64_t min_interval;
    uint64_t max_credit; /* rest beyond what was owed counts toward later runs, up to this much */
};

/* All zeros is a task that is due. Other threads may ask about it while one notes a run. */
struct duty_cycle {
    _Atomic uint64_t ended_at, cost, resting_since;
};

static inline bool duty_is_due(const struct duty_cycle *cycle, struct duty_rule rule, uint64_t now)
{
    return !cycle->ended_at || (now >= cycle->ended_at + rule.min_interval &&
                                now >= cycle->resting_since + cycle->cost * rule.rest_factor);
}

static inline void duty_note_run(struct duty_cycle *cycle, struct duty_rule rule, uint64_t cost,
                                 uint64_t now)
{
    uint64_t was_due_at = cycle->resting_since + cycle->cost * rule.rest_factor;
    cycle->resting_since = clamp_u64(was_due_at, sub_sat(now, rule.max_credit), now);
    cycle->cost = cost;
    cycle->ended_at = now;
}
