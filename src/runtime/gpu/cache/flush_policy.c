#include "runtime/gpu/cache/flush_policy.h"

#include "base/sys.h"
#include "job/tuning.h"

static bool has_been_quiet(const struct flush_policy *policy)
{
    return policy->period - policy->refused_in > FORGETTING_PERIODS;
}

bool flush_policy_allows_refusal(const struct flush_policy *policy)
{
    return policy->refusals ? policy->refusals < MAX_REFUSALS
                            : policy->periods_with_refusals < MAX_PERIODS_WITH_REFUSALS ||
                                  has_been_quiet(policy);
}

void flush_policy_note_refusal(struct flush_policy *policy)
{
    if (policy->refusals++ == 0)
        policy->periods_with_refusals =
            has_been_quiet(policy) ? 1 : policy->periods_with_refusals + 1;
    policy->refused_in = policy->period;
}

static bool is_relapse(const struct flush_policy *policy)
{
    return policy->has_flushed && policy->period - policy->flushed_in <= RELAPSE_PERIODS;
}

void flush_policy_note_overflow(struct flush_policy *policy)
{
    if (!policy->has_overflowed && !is_relapse(policy)) {
        policy->is_flush_due = true;
        policy->tries = FREE_FLUSHES - 1;
        policy->failed_peak = 0;
        policy->calm_needed = 1;
    }
    policy->has_overflowed = true;
}

void flush_policy_end_period(struct flush_policy *policy, uint64_t peak, uint64_t capacity)
{
    bool fits = peak <= capacity && (!policy->failed_peak || peak < policy->failed_peak);
    if (policy->has_overflowed && !policy->is_flush_due) {
        if (!fits) /* larger steps come now and then */
            policy->calm_needed = min_u64(4 * policy->calm_needed, MAX_CALM_NEEDED);
        else if (policy->tries)
            policy->is_flush_due = policy->tries--;
        else /* the cache's own layout is what does not fit */
            policy->failed_peak = peak - peak / FAILED_PEAK_DIVISOR;
    }
    policy->calm = fits && !policy->has_overflowed ? policy->calm + 1 : 0;
    policy->is_flush_due |= policy->calm && policy->calm == policy->calm_needed;
    policy->has_overflowed = false;
    policy->refusals = 0;
    policy->period++;
}

bool flush_policy_is_calm(const struct flush_policy *policy)
{
    return policy->calm && policy->calm >= policy->calm_needed && !policy->has_overflowed;
}

void flush_policy_note_flush(struct flush_policy *policy)
{
    policy->is_flush_due = false;
    policy->has_flushed = true;
    policy->flushed_in = policy->period;
}
