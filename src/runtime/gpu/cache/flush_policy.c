#include "runtime/gpu/cache/flush_policy.h"

#include "base/sys.h"

enum {
    MOST_REFUSALS = 4,         /* in a period */
    MOST_RESTLESS_PERIODS = 2, /* the step that first overflows, and the first with offload */
    FREE_TRIES = 2,            /* one after each of those */
    FORGETTING_PERIODS = 8,    /* without a refusal, after which the count starts again */
    RELAPSE_PERIODS = 32,      /* an overflow this soon after a flush shows that it was no cure */
    MOST_PATIENCE = 64,
    BAR_FRACTION = 32, /* by which the peak must fall before another try */
};

static bool has_been_quiet(const struct settling *settling)
{
    return settling->period - settling->refused_in > FORGETTING_PERIODS;
}

bool settling_allows_refusal(const struct settling *settling)
{
    return settling->refusals
               ? settling->refusals < MOST_REFUSALS
               : settling->restless < MOST_RESTLESS_PERIODS || has_been_quiet(settling);
}

void settling_note_refusal(struct settling *settling)
{
    if (settling->refusals++ == 0)
        settling->restless = has_been_quiet(settling) ? 1 : settling->restless + 1;
    settling->refused_in = settling->period;
}

static bool is_relapse(const struct settling *settling)
{
    return settling->has_flushed && settling->period - settling->flushed_in <= RELAPSE_PERIODS;
}

void settling_note_overflow(struct settling *settling)
{
    if (!settling->has_overflowed && !is_relapse(settling)) {
        settling->is_flush_due = true;
        settling->tries = FREE_TRIES - 1;
        settling->bar = 0;
        settling->patience = 1;
    }
    settling->has_overflowed = true;
}

void settling_end_period(struct settling *settling, uint64_t peak, uint64_t capacity)
{
    bool fits = peak <= capacity && (!settling->bar || peak < settling->bar);
    if (settling->has_overflowed && !settling->is_flush_due) {
        if (!fits) /* larger steps come now and then */
            settling->patience = min_u64(4 * settling->patience, MOST_PATIENCE);
        else if (settling->tries)
            settling->is_flush_due = settling->tries--;
        else /* the cache's own layout is what does not fit */
            settling->bar = peak - peak / BAR_FRACTION;
    }
    settling->calm = fits && !settling->has_overflowed ? settling->calm + 1 : 0;
    settling->is_flush_due |= settling->calm && settling->calm == settling->patience;
    settling->has_overflowed = false;
    settling->refusals = 0;
    settling->period++;
}

bool settling_is_calm(const struct settling *settling)
{
    return settling->calm && settling->calm >= settling->patience && !settling->has_overflowed;
}

void settling_note_flush(struct settling *settling)
{
    settling->is_flush_due = false;
    settling->has_flushed = true;
    settling->flushed_in = settling->period;
}
