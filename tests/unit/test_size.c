#include "support/unit.h"

#include "setup/text/size.h"

static uint64_t parse(const char *text)
{
    struct size size;
    assert_null(size_parse(text, &size));
    return size_bytes(size, 1000);
}

TEST(reads_sizes_as_people_type_them)
{
    assert_int_equal(parse("1G"), GIB);
    assert_int_equal(parse("1.5GiB"), 1536 * MIB);
    assert_int_equal(parse("1536m"), 1536 * MIB);
    assert_int_equal(parse("2 GB"), 2 * GIB);
    assert_int_equal(parse("512Mi"), 512 * MIB);
    assert_int_equal(parse(" .5t\r\n"), 512 * GIB);
    assert_int_equal(parse("4096"), 4096);
    assert_int_equal(parse("7B"), 7);
    assert_int_equal(parse("0"), 0);
    assert_int_equal(parse("80%"), 800);
}

TEST(refuses_the_rest)
{
    static const char *const bad[] = {"",     "G",   "-1G",    "1,5G",          "1e9",
                                      "0x10", "inf", "1.2.3G", "1GG",           "1 G B",
                                      "101%", "5%G", "1X",     "9999999999999P"};
    struct size size;
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_non_null(size_parse(bad[i], &size));
}

TEST(prints_sizes)
{
    assert_string_equal(SIZE_TEXT(0), "0 B");
    assert_string_equal(SIZE_TEXT(200 * MIB), "200 MiB");
    assert_string_equal(SIZE_TEXT(GIB - 1), "1.00 GiB");
    assert_string_equal(SIZE_TEXT(1536 * MIB), "1.50 GiB");
}

TEST(a_suggested_option_is_never_too_small)
{
    uint64_t seed = 1;
    for (int i = 0; i < 1000; i++) {
        uint64_t bytes = 1 + random_below(&seed, GIB << i % 12);
        assert_in_range(parse(SIZE_OPTION(bytes)), bytes, bytes + bytes / 4 + 64 * MIB);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_sizes_as_people_type_them),
        cmocka_unit_test(refuses_the_rest),
        cmocka_unit_test(prints_sizes),
        cmocka_unit_test(a_suggested_option_is_never_too_small),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
