/*
 * soak churn SECONDS | soak hold GIB
 *
 * The jobs of bench/soak.py. `churn` keeps about 300 MiB alive and replaces it bit by bit, on new
 * threads, with forks and file I/O in between. `hold` fills that much memory and checks it.
 */
#include "support/programs/program.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <time.h>

enum { BLOCKS = 48, PAUSE_MICROSECONDS = 200000, ROUNDS_BETWEEN_FORKS = 25 };

static struct block {
    char *bytes;
    size_t size;
    uint64_t seed;
    bool mapped;
} blocks[BLOCKS];

static uint64_t seed = 1;

static void *replace_a_block(void *unused)
{
    (void)unused;
    struct block *block = &blocks[random_below(&seed, BLOCKS)];
    REQUIRE(holds(block->bytes, block->size, block->seed));
    if (block->mapped)
        REQUIRE(munmap(block->bytes, block->size) == 0);
    else
        free(block->bytes);
    block->size = 8 * (1 + random_below(&seed, (random_below(&seed, 2) ? 24 * MIB : MIB) / 8));
    block->seed = random_below(&seed, 1000000);
    block->mapped = random_below(&seed, 4) == 0;
    block->bytes = block->mapped ? mmap(NULL, block->size, PROT_READ | PROT_WRITE,
                                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                                 : malloc(block->size);
    fill(block->bytes, block->size, block->seed);
    return NULL;
}

static void fork_and_read(const struct block *block)
{
    int ends[2];
    REQUIRE(pipe(ends) == 0);
    pid_t child = fork();
    if (child == 0)
        _exit(write(ends[1], block->bytes, block->size) != (ssize_t)block->size);
    close(ends[1]);
    char *copy = malloc(block->size + 1);
    FILE *pipe_end = fdopen(ends[0], "r");
    REQUIRE(fread(copy, 1, block->size + 1, pipe_end) == block->size && fclose(pipe_end) == 0);
    REQUIRE(holds(copy, block->size, block->seed) && status_of(child) == 0);
    free(copy);
}

static void churn(long seconds)
{
    time_t end = time(NULL) + seconds;
    for (unsigned round = 1; time(NULL) < end; round++) {
        pthread_t thread;
        REQUIRE(pthread_create(&thread, NULL, replace_a_block, NULL) == 0);
        pthread_join(thread, NULL);
        if (round % ROUNDS_BETWEEN_FORKS == 0)
            fork_and_read(&blocks[random_below(&seed, BLOCKS)]);
        if (round > 4 * BLOCKS)
            usleep(PAUSE_MICROSECONDS);
    }
}

static void hold(size_t gibibytes)
{
    size_t count = gibibytes * 16;
    char **parts = calloc(count, sizeof *parts);
    for (size_t i = 0; i < count; i++)
        parts[i] = filled(64 * MIB, i);
    for (size_t i = 0; i < count; i++)
        REQUIRE(holds(parts[i], 64 * MIB, i));
    free(parts);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 3);
    long amount = strtol(argv[2], NULL, 10);
    if (strcmp(argv[1], "churn") == 0)
        churn(amount);
    else
        hold((size_t)amount);
    return 0;
}
