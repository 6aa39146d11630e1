/* How much is offloaded, and when it starts, on steps of 100 equal tensors. */
#include "support/unit.h"

#include "runtime/offload/offload_policy.h"
#include "runtime/offload/step_timer.h"

#define LIMIT (1000 * MIB)
#define WEIGHTS (200 * MIB)

static struct offload_policy policy;

struct outcome {
    uint64_t offloaded;
    int began_at; /* the number of the save, or -1 */
};

static struct outcome step(uint64_t tensor_bytes, uint64_t weights)
{
    struct outcome outcome = {0, -1};
    policy.offloaded = 0;
    for (int save = 0; save < 100; save++) {
        uint64_t saved = (uint64_t)(save + 1) * tensor_bytes;
        offload_policy_observe(&policy, (struct usage){.used = weights + saved - policy.offloaded},
                               LIMIT);
        offload_policy_save(&policy, tensor_bytes, save == 0);
        while (offload_policy_wants_more(&policy, true) &&
               policy.offloaded + tensor_bytes < saved) {
            outcome.began_at = outcome.began_at < 0 ? save : outcome.began_at;
            policy.offloaded += tensor_bytes;
            policy.used -= tensor_bytes;
        }
        if (offload_policy_wants_more(&policy, true))
            offload_policy_ran_out(&policy);
    }
    policy.using_saved = true;
    outcome.offloaded = policy.offloaded;
    return outcome;
}

TEST(a_step_that_fits_copies_nothing)
{
    policy = (struct offload_policy){0};
    for (int i = 0; i < 3; i++)
        assert_int_equal(step(7 * MIB, WEIGHTS).offloaded, 0);
    assert_int_equal(offload_policy_take_shortfall(&policy), 0);
}

TEST(the_second_step_starts_early_and_moves_no_more)
{
    policy = (struct offload_policy){0};
    struct outcome first = step(10 * MIB, WEIGHTS);
    struct outcome second = step(10 * MIB, WEIGHTS);
    assert_in_range(first.offloaded, 200 * MIB, 270 * MIB);
    assert_true(first.began_at > 70 && second.began_at == 1);
    assert_int_equal(second.offloaded, first.offloaded);
    assert_int_equal(offload_policy_take_shortfall(&policy), 0);
}

TEST(it_follows_changing_shapes)
{
    policy = (struct offload_policy){0};
    step(10 * MIB, WEIGHTS);
    assert_int_equal(step(5 * MIB, WEIGHTS).offloaded, 0);
    struct outcome large = step(20 * MIB, WEIGHTS);
    assert_int_equal(large.began_at, 1);
    assert_in_range(large.offloaded, 1200 * MIB, 1300 * MIB);
}

TEST(weights_that_do_not_fit_are_reported)
{
    policy = (struct offload_policy){0};
    step(10 * MIB, 1300 * MIB);
    assert_in_range(offload_policy_take_shortfall(&policy), 320 * MIB, 400 * MIB);
}

TEST(temporaries_that_keep_passing_the_limit_are_made_room_for)
{
    policy = (struct offload_policy){0};
    for (int i = 0; i < 3; i++) {
        offload_policy_observe(
            &policy, (struct usage){.used = WEIGHTS, .highest = LIMIT + 100 * MIB}, LIMIT);
        assert_int_equal(offload_policy_take_shortfall(&policy),
                         i < 2 ? 0 : 100 * MIB + LIMIT / 32);
    }
}

TEST(what_was_saved_before_the_hooks_moves_no_weights)
{
    policy = (struct offload_policy){0};
    offload_policy_observe(&policy, (struct usage){.used = 2 * LIMIT}, LIMIT);
    offload_policy_ran_out(&policy);
    offload_policy_observe(&policy, (struct usage){.used = WEIGHTS}, LIMIT);
    assert_int_equal(offload_policy_take_shortfall(&policy), 0);
}

TEST(step_times_before_and_after)
{
    struct step_timer steps = {0};
    uint64_t now = SECOND;
    start_job((struct job_settings){0});
    for (int i = 0; i < 20; i++) {
        if (i == 9)
            POST_NOTICE(NOTICE_OFFLOADING, 0);
        step_timer_note_end(&steps, now += i == 9 ? 70 : i < 9 ? 10 : 13);
    }
    assert_int_equal(job->notices.each[NOTICE_STEP_TIME].figures.value[0], 10);
    assert_int_equal(job->notices.each[NOTICE_STEP_TIME].figures.value[1], 13);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_step_that_fits_copies_nothing),
        cmocka_unit_test(the_second_step_starts_early_and_moves_no_more),
        cmocka_unit_test(it_follows_changing_shapes),
        cmocka_unit_test(weights_that_do_not_fit_are_reported),
        cmocka_unit_test(temporaries_that_keep_passing_the_limit_are_made_room_for),
        cmocka_unit_test(what_was_saved_before_the_hooks_moves_no_weights),
        cmocka_unit_test(step_times_before_and_after),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
