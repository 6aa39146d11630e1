#include "support/unit.h"

#include "base/extent_map.h"

#include <string.h>

enum { CELLS = 3000, MAX_RUNS = 64 };

static uint32_t first_fit_by_search(const bool *used, uint32_t count)
{
    for (uint32_t cell = 0, run = 0; cell < CELLS; cell++) {
        run = used[cell] ? 0 : run + 1;
        if (run == count)
            return cell + 1 - count;
    }
    return EXTENT_NONE;
}

TEST(agrees_with_a_linear_search)
{
    struct extent_map map;
    bool used[CELLS] = {0};
    struct {
        uint32_t first, count;
    } runs[MAX_RUNS] = {0};
    uint64_t seed = 1;
    assert_true(extent_map_init(&map, CELLS));
    for (int step = 0; step < 20000; step++) {
        size_t i = random_below(&seed, MAX_RUNS);
        if (runs[i].count) {
            assert_false(extent_map_is_free(&map, runs[i].first, runs[i].count));
            extent_map_release(&map, runs[i].first, runs[i].count);
            assert_true(extent_map_is_free(&map, runs[i].first, runs[i].count));
            memset(used + runs[i].first, false, runs[i].count);
            runs[i].count = 0;
            continue;
        }
        uint32_t count = 1 + (uint32_t)random_below(&seed, step % 2 ? 12 : 400);
        runs[i].first = extent_map_find(&map, count);
        assert_int_equal(runs[i].first, first_fit_by_search(used, count));
        if (runs[i].first != EXTENT_NONE) {
            extent_map_claim(&map, runs[i].first, count);
            memset(used + runs[i].first, true, count);
            runs[i].count = count;
        }
    }
    extent_map_destroy(&map);
}

TEST(takes_the_largest_size)
{
    struct extent_map map;
    const uint32_t cells = (uint32_t)1 << 31;
    assert_true(extent_map_init(&map, cells));
    assert_int_equal(extent_map_find(&map, cells), 0);
    extent_map_claim(&map, 0, 1);
    assert_int_equal(extent_map_find(&map, cells), EXTENT_NONE);
    assert_int_equal(extent_map_find(&map, cells - 1), 1);
    extent_map_destroy(&map);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_a_linear_search),
        cmocka_unit_test(takes_the_largest_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
