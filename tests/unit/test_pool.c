/* Launchers that share a pool of RAM: their board, and the shares that they take. */
#include "support/unit.h"

#include "job/tuning.h"
#include "tools/launcher/pool/share.h"

#include <stdio.h>
#include <unistd.h>

enum { LAUNCHERS = 5 };

TEST(each_reads_what_the_others_have_posted)
{
    char path[64];
    long file = SYS(SYS_memfd_create, "board", 0);
    (void)snprintf(path, sizeof path, "/proc/self/fd/%ld", file);
    struct board boards[LAUNCHERS];
    for (unsigned i = 0; i < LAUNCHERS; i++) {
        boards[i] = board_open(path);
        board_post(&boards[i], (struct posting){4096 * GIB, true});
        board_post(&boards[i], (struct posting){i * GIB, i % 2});
    }
    close(boards[4].fd);
    struct others others = board_read(&boards[1]);
    assert_int_equal(others.count, 3);
    assert_int_equal(others.held, 5 * GIB);
    assert_int_equal(others.short_count, 1);
    assert_int_equal(others.held_by_short, 3 * GIB);
    assert_int_equal(board_read(&(struct board){.fd = -1}).count, 0);
}

struct launcher {
    uint64_t need, held, share;
};

static void take_turn(struct launcher *all, uint64_t total)
{
    uint64_t used = 0;
    for (size_t i = 0; i < LAUNCHERS; i++)
        used += all[i].held;
    for (size_t i = 0; i < LAUNCHERS; i++) {
        struct others others = {.count = LAUNCHERS - 1, .held = used - all[i].held};
        for (size_t k = 0; k < LAUNCHERS; k++) {
            bool is_short = k != i && all[k].need > all[k].held;
            others.short_count += is_short;
            others.held_by_short += is_short ? all[k].held : 0;
        }
        all[i].share = share_of_pool(all[i].held, sub_sat(total, used), others);
    }
    /* As a real job does, each leaves its budget's margin unused. */
    for (size_t i = 0; i < LAUNCHERS; i++) {
        uint64_t budget = max_u64(all[i].share, MIN_RAM_BYTES);
        all[i].held = min_u64(all[i].need, budget - margin_of(RAM_MARGIN, budget));
    }
}

TEST(shares_never_pass_the_pool_and_end_up_fair)
{
    for (uint64_t seed = 1; seed <= 200; seed++) {
        uint64_t random = seed;
        uint64_t total = 80 * MIB * LAUNCHERS + random_below(&random, 64 * GIB >> seed % 11);
        uint64_t pool = total - margin_of(MACHINE_MARGIN, total);
        struct launcher all[LAUNCHERS] = {0};
        uint64_t held = 0;
        uint64_t need = 0;
        for (size_t arriving = 0; arriving < LAUNCHERS; arriving++) {
            all[arriving].need = random_below(&random, seed % 2 ? total : pool / LAUNCHERS);
            need += all[arriving].need;
            for (int turn = 0; turn < 100; turn++) {
                take_turn(all, total);
                held = 0;
                for (size_t i = 0; i < LAUNCHERS; i++)
                    held += all[i].held;
                assert_true(held <= pool);
            }
        }
        assert_true(held >= min_u64(need, pool) / 4 * 3);
        for (size_t i = 0; i < LAUNCHERS; i++)
            assert_true(all[i].held >= min_u64(all[i].need, pool / LAUNCHERS / 4 * 3));
    }
}

TEST(a_neighbour_takes_its_room_at_once)
{
    assert_int_equal(share_of_pool(3 * GIB, GIB, (struct others){0}), 4 * GIB - 256 * MIB);
    assert_int_equal(share_of_pool(4 * GIB, 0, (struct others){0}), 4 * GIB - 256 * MIB);
    assert_int_equal(share_without_noise(4 * GIB, 4 * GIB - MIB), 4 * GIB);
    assert_int_equal(share_without_noise(4 * GIB, 3 * GIB), 3 * GIB);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_reads_what_the_others_have_posted),
        cmocka_unit_test(shares_never_pass_the_pool_and_end_up_fair),
        cmocka_unit_test(a_neighbour_takes_its_room_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
