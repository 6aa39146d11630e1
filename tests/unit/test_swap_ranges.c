/* The table of ranges against one entry for each page. */
#include "support/unit.h"

#include "runtime/swap/ranges.h"

enum { PAGES = 600, STEPS = 5000 };

/* Nothing is mapped here, and only forgetting a shadow would touch a mapping. */
#define BASE RANGES_LIMBO

static struct range pages[PAGES];

static uintptr_t address_of(size_t page)
{
    return BASE + page * PAGE_BYTES;
}

static void expect_same(void)
{
    size_t page = 0;
    struct range last = {0};
    EACH_RANGE (part, 0, UINTPTR_MAX) {
        assert_true(part.start < part.end);
        assert_false(last.end == part.start && last.kind == part.kind && last.flags == part.flags);
        for (; address_of(page) < part.start; page++)
            assert_int_equal(pages[page].kind, RANGE_UNKNOWN);
        for (; address_of(page) < part.end; page++) {
            assert_int_equal(pages[page].kind, part.kind);
            assert_int_equal(pages[page].flags, part.flags);
        }
        last = part;
    }
    for (; page < PAGES; page++)
        assert_int_equal(pages[page].kind, RANGE_UNKNOWN);
}

static void set(size_t first, size_t count, struct range value)
{
    for (size_t page = first; page < first + count; page++)
        pages[page] = value;
}

TEST(random_changes_agree_and_neighbours_merge)
{
    uint64_t seed = 1;
    for (int step = 0; step < STEPS; step++) {
        size_t count = 1 + random_below(&seed, step % 100 ? 3 : 60);
        size_t first = random_below(&seed, PAGES - count + 1);
        size_t to = random_below(&seed, PAGES - count + 1);
        struct range range = {address_of(first), address_of(first + count),
                              .kind = (uint8_t)(RANGE_ANONYMOUS + random_below(&seed, 2)),
                              .flags = (uint8_t)random_below(&seed, 2)};
        uint64_t action = random_below(&seed, 8);
        if (action == 0) {
            ranges_forget(range.start, range.end);
            set(first, count, (struct range){0});
        } else if (action == 1 && (to >= first + count || first >= to + count)) {
            ranges_move(range.start, range.end, address_of(to));
            for (size_t i = 0; i < count; i++)
                pages[to + i] = pages[first + i].kind ? pages[first + i] : pages[to + i];
            set(first, count, (struct range){0});
        } else {
            ranges_put(range);
            set(first, count, range);
        }
        expect_same();
    }
    ranges_cut(0, UINTPTR_MAX);
}

TEST(a_part_has_its_own_part_of_the_shadow)
{
    const uintptr_t shadow = address_of(1000);
    struct range part;
    ranges_put((struct range){address_of(0), address_of(10), shadow, .kind = RANGE_FILE});
    ranges_put((struct range){address_of(10), address_of(20), shadow, .kind = RANGE_FILE});
    ranges_cut(address_of(2), address_of(3));
    assert_true(ranges_first(address_of(4), address_of(20), &part));
    assert_int_equal(part.end, address_of(10));
    assert_int_equal(part.shadow, shadow + 4 * PAGE_BYTES);
    ranges_cut(0, UINTPTR_MAX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_changes_agree_and_neighbours_merge),
        cmocka_unit_test(a_part_has_its_own_part_of_the_shadow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
