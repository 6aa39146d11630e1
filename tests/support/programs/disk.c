/* Jobs for a disk that fails or fills. Wrong data ends them with status 1. */
#include "support/programs/program.h"

/* Few transfers in 32 MiB, since a sweep runs it once for each. */
static void spills_a_little(void)
{
    char *block = filled(26 * MIB, 1);
    REQUIRE(holds(block, 6 * MIB, 1));
    REQUIRE(holds(block, 26 * MIB, 1));
    free(block);
}

static void allocates_until_refused(void)
{
    enum { MOST = 200 };
    char *blocks[MOST];
    size_t count = 0;
    while (count < MOST && (blocks[count] = malloc(4 * MIB))) {
        fill(blocks[count], 4 * MIB, count);
        count++;
    }
    REQUIRE(count < MOST && errno == ENOMEM);
    for (size_t i = 0; i < count; i++)
        REQUIRE(holds(blocks[i], 4 * MIB, i));
    for (size_t i = 0; i < count; i++)
        free(blocks[i]);
    free(filled(24 * MIB, 1));
    printf("%zu\n", count * 4);
}

static void fills_what_it_has_allocated(void)
{
    free(filled(3 * LARGE, 1));
}

/* The test has its turn between the two lines. */
static void waits_while_spilled(void)
{
    char *block = filled(2 * LARGE, 1);
    pid_t child = fork();
    if (child == 0) {
        fill(block, LARGE, 2);
        printf("%d %d\n", getppid(), getpid());
        (void)fflush(stdout);
        _exit(getchar() == EOF ? 0 : !holds(block, LARGE, 2));
    }
    status_of(child);
    REQUIRE(holds(block, 2 * LARGE, 1));
    free(block);
}

MAIN(CASE(spills_a_little), CASE(allocates_until_refused), CASE(fills_what_it_has_allocated),
     CASE(waits_while_spilled))
