/* New processes, made while most memory is spilled. */
#include "support/programs/program.h"

#include <pthread.h>
#include <spawn.h>
#include <sys/syscall.h>

static void fork_then_both_write(void)
{
    int go[2];
    char byte;
    char *block = filled(LARGE, 1);
    REQUIRE(pipe(go) == 0);
    pid_t child = fork();
    if (child == 0) {
        REQUIRE(read(go[0], &byte, 1) == 1 && holds(block, LARGE, 1));
        fill(block, LARGE, 3);
        REQUIRE(holds(block, LARGE, 3));
        _exit(0);
    }
    /* By the time the child looks, the parent has reused every place in its spill file. */
    fill(block, LARGE, 2);
    spill();
    REQUIRE(write(go[1], "", 1) == 1 && status_of(child) == 0 && holds(block, LARGE, 2));
    free(block);
}

static void fork_before_spilling_starts(void)
{
    char *block = filled(16 * MIB, 1);
    pid_t child = fork();
    fill(block, 4 * MIB, 1);
    spill();
    REQUIRE(holds(block, 16 * MIB, 1));
    fill(block, 16 * MIB, child ? 2 : 3);
    spill();
    REQUIRE(holds(block, 16 * MIB, child ? 2 : 3));
    if (child == 0)
        _exit(0);
    REQUIRE(status_of(child) == 0);
    free(block);
}

static void a_daemon_outlives_its_parents(void)
{
    int done[2];
    char byte = 0;
    char *block = filled(LARGE, 1);
    REQUIRE(pipe(done) == 0);
    pid_t child = fork();
    if (child == 0) {
        fill(block, LARGE / 2, 1);
        REQUIRE(setsid() > 0);
        if (fork() != 0)
            _exit(0);
        REQUIRE(dup2(done[1], 3) == 3);
        closefrom(4);
        REQUIRE(holds(block, LARGE, 1) && write(3, "y", 1) == 1);
        _exit(0);
    }
    close(done[1]);
    REQUIRE(status_of(child) == 0);
    fill(block, LARGE, 2);
    REQUIRE(read(done[0], &byte, 1) == 1 && byte == 'y');
    free(block);
}

static void other_programs_start(void)
{
    char *block = filled(LARGE, 1);
    char *arguments[] = {"true", NULL};
    pid_t child = 0;
    REQUIRE(posix_spawnp(&child, "true", NULL, NULL, arguments, environ) == 0);
    REQUIRE(status_of(child) == 0);
    child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
    if (child == 0) {
        /* What Python's subprocess does here, in memory that it shares with us. */
        (void)signal(SIGSEGV, SIG_DFL); // NOLINT(clang-analyzer-unix.Vfork)
        closefrom(3);
        execvp("true", arguments);
        _exit(1);
    }
    REQUIRE(status_of(child) == 0 && holds(block, LARGE, 1));
    free(block);
}

static char *watched;

static void touch_watched(void)
{
    REQUIRE(holds(watched, 4 * MIB, 1));
}

static void fork_handlers_touch_spilled_memory(void)
{
    REQUIRE(pthread_atfork(touch_watched, touch_watched, touch_watched) == 0);
    watched = filled(LARGE, 1);
    for (int raw = 0; raw < 2; raw++) {
        pid_t child = raw ? (pid_t)syscall(SYS_fork) : fork();
        if (child == 0)
            _exit(!holds(watched, LARGE, 1));
        REQUIRE(status_of(child) == 0);
    }
}

/* This would pass the tests' --disk, if ended children kept their space. */
static void repeated_forks_reuse_the_disk(void)
{
    char *block = filled(LARGE, 0);
    for (uint64_t round = 0; round < 14; round++) {
        pid_t child = fork();
        if (child == 0)
            _exit(!holds(block, MIB, round));
        REQUIRE(status_of(child) == 0);
        fill(block, LARGE, round + 1);
    }
    free(block);
}

MAIN(CASE(fork_then_both_write), CASE(fork_before_spilling_starts),
     CASE(a_daemon_outlives_its_parents), CASE(other_programs_start),
     CASE(fork_handlers_touch_spilled_memory), CASE(repeated_forks_reuse_the_disk))
