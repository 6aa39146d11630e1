/* Several processes under one budget of 128 MiB. */
#include "support/programs/program.h"

#include <signal.h>
#include <sys/mman.h>

static size_t resident_bytes(char *block, size_t bytes)
{
    static unsigned char pages[LARGE / 4096];
    size_t count = 0;
    REQUIRE(mincore(block, bytes, pages) == 0);
    for (size_t i = 0; i < bytes / 4096; i++)
        count += pages[i] & 1;
    return count * 4096;
}

static void three_busy_processes(void)
{
    pid_t children[3];
    for (uint64_t i = 0; i < 3; i++) {
        if ((children[i] = fork()) != 0)
            continue;
        char *block = filled(LARGE, i);
        for (int round = 0; round < 2; round++)
            REQUIRE(holds(block, LARGE, i));
        _exit(0);
    }
    for (size_t i = 0; i < 3; i++)
        REQUIRE(status_of(children[i]) == 0);
}

static void both_write_after_a_fork_that_fitted(void)
{
    char *block = filled(LARGE, 1);
    pid_t child = fork();
    for (uint64_t round = 0; round < 3; round++) {
        fill(block, LARGE, child ? round : 10 + round);
        REQUIRE(holds(block, LARGE, child ? round : 10 + round));
    }
    if (child == 0)
        _exit(0);
    REQUIRE(status_of(child) == 0);
    free(block);
}

static void children_read_what_fits_once(void)
{
    char *block = filled(64 * MIB, 1);
    pid_t children[3];
    for (size_t i = 0; i < 3; i++) {
        if ((children[i] = fork()) != 0)
            continue;
        for (int round = 0; round < 4; round++) {
            REQUIRE(holds(block, 64 * MIB, 1));
            free(filled(2 * MIB, 2));
        }
        _exit(0);
    }
    for (size_t i = 0; i < 3; i++)
        REQUIRE(status_of(children[i]) == 0);
    free(block);
}

/* Fills a block, and then sleeps. */
static pid_t start_holder(void)
{
    int ready[2];
    char byte;
    REQUIRE(pipe(ready) == 0);
    pid_t child = fork();
    if (child == 0) {
        filled(LARGE + 16 * MIB, 1);
        REQUIRE(write(ready[1], "", 1) == 1);
        pause();
    }
    REQUIRE(read(ready[0], &byte, 1) == 1);
    return child;
}

/* Fails if the block never gets to stay. */
static void work_until_all_is_resident(void)
{
    char *block = filled(LARGE, 2);
    for (int round = 0; resident_bytes(block, LARGE) < LARGE; round++)
        REQUIRE(round < 100 && holds(block, LARGE, 2));
    free(block);
}

static void an_idle_process_gives_way(void)
{
    pid_t holder = start_holder();
    work_until_all_is_resident();
    REQUIRE(kill(holder, SIGKILL) == 0);
    status_of(holder);
}

/* It is stopped first, so that it cannot give way by itself. */
static void a_killed_ones_share_returns(void)
{
    pid_t holder = start_holder();
    REQUIRE(kill(holder, SIGSTOP) == 0);
    char *block = filled(LARGE, 3);
    REQUIRE(resident_bytes(block, LARGE) < 32 * MIB && kill(holder, SIGKILL) == 0);
    free(block);
    work_until_all_is_resident();
    status_of(holder);
}

MAIN(CASE(three_busy_processes), CASE(both_write_after_a_fork_that_fitted),
     CASE(children_read_what_fits_once), CASE(an_idle_process_gives_way),
     CASE(a_killed_ones_share_returns))
