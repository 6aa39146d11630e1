/* How often a cache is flushed, for jobs that go on overflowing and for those that stop. */
#include "support/unit.h"

#include "runtime/gpu/cache/flush_policy.h"

enum { CAPACITY = 1000, WANTED_REFUSALS = 7 };

struct cost {
    unsigned refusals, flushes;
};

/* A period whose tensors come to `peak`. Once it is flushed, a cache overflows anew if it must. */
static void pass(struct flush_policy *policy, uint64_t peak, bool overflows, struct cost *cost)
{
    if (overflows)
        flush_policy_note_overflow(policy);
    for (int i = 0; overflows && i < WANTED_REFUSALS && flush_policy_allows_refusal(policy); i++) {
        flush_policy_note_refusal(policy);
        cost->refusals++;
    }
    flush_policy_end_period(policy, peak, CAPACITY);
    if (policy->is_flush_due) {
        flush_policy_note_flush(policy);
        cost->flushes++;
    }
}

TEST(a_job_that_never_fits_soon_pays_nothing)
{
    for (uint64_t peak = CAPACITY - 100; peak < 2 * CAPACITY; peak += 300) {
        struct flush_policy policy = {0};
        struct cost first = {0};
        struct cost later = {0};
        for (int period = 0; period < 3; period++)
            pass(&policy, peak, true, &first);
        for (int period = 0; period < 1000; period++)
            pass(&policy, peak, false, &later);
        assert_in_range(first.refusals, 1, 8);
        assert_in_range(first.flushes, 1, 2);
        assert_int_equal(later.refusals + later.flushes, 0);
    }
}

TEST(when_the_need_falls_the_cache_is_flushed_once)
{
    struct flush_policy policy = {0};
    struct cost before = {0};
    struct cost after = {0};
    for (int period = 0; period < 20; period++)
        pass(&policy, 2 * CAPACITY, period < 2, &before);
    for (int period = 0; period < 1000; period++)
        pass(&policy, CAPACITY / 2, false, &after);
    assert_int_equal(after.flushes, 1);
}

TEST(a_large_step_that_keeps_coming_is_provided_for)
{
    for (int every = 2; every < 30; every++) {
        struct flush_policy policy = {0};
        struct cost cost = {0};
        bool has_room = false;
        for (int period = 0; period < 2000; period++) {
            bool is_large = period % every == 0;
            unsigned flushes = cost.flushes;
            pass(&policy, is_large ? 2 * CAPACITY : CAPACITY / 2, is_large && !has_room, &cost);
            has_room = (has_room || is_large) && cost.flushes == flushes;
        }
        assert_in_range(cost.flushes, 1, 5);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_job_that_never_fits_soon_pays_nothing),
        cmocka_unit_test(when_the_need_falls_the_cache_is_flushed_once),
        cmocka_unit_test(a_large_step_that_keeps_coming_is_provided_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
