#include "support/unit.h"

#include "tools/cli/usage/values.h"

TEST(whole_numbers)
{
    static const char *const bad[] = {
        "", "0", "-1", "+1", " 1", "1.0", "1e3", "0x10", "1000000001", "99999999999999999999999"};
    uint64_t value = 0;
    assert_null(value_parse(OPTION_WHOLE, "016", &value));
    assert_int_equal(value, 16);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_non_null(value_parse(OPTION_WHOLE, bad[i], &value));
}

TEST(decimal_numbers)
{
    static const char *const bad[] = {"", "0", "-0.1", "0,1", "nan", "inf", "1e999", "1e", "0x1p2"};
    double value = 0;
    assert_null(value_parse(OPTION_DECIMAL, "2.5e-1", &value));
    assert_true(value == 0.25);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_non_null(value_parse(OPTION_DECIMAL, bad[i], &value));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(whole_numbers),
        cmocka_unit_test(decimal_numbers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
