#include "support/unit.h"

#include "job/tuning.h"

TEST(a_task_rests_in_proportion_to_its_cost)
{
    const struct duty_rule rule = {.rest_factor = 10, .min_interval = 5};
    struct duty_cycle cycle = {0};
    assert_true(duty_is_due(&cycle, rule, 1));
    duty_note_run(&cycle, rule, 3, 100);
    assert_false(duty_is_due(&cycle, rule, 129));
    assert_true(duty_is_due(&cycle, rule, 130));
    duty_note_run(&cycle, rule, 0, 1000);
    assert_false(duty_is_due(&cycle, rule, 1004));
    assert_true(duty_is_due(&cycle, rule, 1005));
}

TEST(idle_time_is_saved_up_to_a_bound)
{
    const struct duty_rule rule = {.rest_factor = 10, .max_credit = 100};
    struct duty_cycle cycle = {0};
    int runs = 0;
    for (; duty_is_due(&cycle, rule, 1000); runs++)
        duty_note_run(&cycle, rule, 2, 1000);
    assert_int_equal(runs, 6);
    assert_true(duty_is_due(&cycle, rule, 1020));
}

TEST(a_bucket_neither_overflows_nor_goes_into_debt)
{
    struct token_bucket bucket = {0};
    bucket_add(&bucket, 8, 5);
    assert_int_equal(bucket.tokens, 5);
    bucket_take(&bucket, 7);
    bucket_add(&bucket, 1, 5);
    assert_int_equal(bucket.tokens, 1);
}

TEST(a_margin_gives_way_in_a_small_whole)
{
    assert_int_equal(margin_of(RAM_MARGIN, 32 * MIB), 8 * MIB);
    assert_int_equal(margin_of(RAM_MARGIN, 64 * MIB), 12 * MIB);
    assert_int_equal(margin_of(RAM_MARGIN, GIB), 32 * MIB);
    assert_int_equal(margin_of(RAM_MARGIN, 64 * GIB), GIB);
    assert_int_equal(margin_of(DEVICE_HEADROOM, 256 * MIB), 32 * MIB);
    assert_int_equal(margin_of(MACHINE_MARGIN, 64 * MIB), 32 * MIB);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_task_rests_in_proportion_to_its_cost),
        cmocka_unit_test(idle_time_is_saved_up_to_a_bound),
        cmocka_unit_test(a_bucket_neither_overflows_nor_goes_into_debt),
        cmocka_unit_test(a_margin_gives_way_in_a_small_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
