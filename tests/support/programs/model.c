/*
 * model SEED
 *
 * Threads allocate, write, resize, fork, make system calls and free at random. Each block has a
 * twin in a mapped file, which no pager touches, and must always equal it.
 */
#include "support/programs/program.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>

enum { THREADS = 4, BLOCKS = 5, STEPS = 70 };

#define MAX_BYTES (14 * MIB)

struct worker {
    uint64_t seed;
    int fd;
    char *twins;
    struct block {
        char *bytes, *twin;
        size_t size;
    } blocks[BLOCKS];
};

static size_t random_size(struct worker *worker)
{
    static const size_t scales[] = {100 * KIB, 3 * MIB, MAX_BYTES, MAX_BYTES};
    return 1 + random_below(&worker->seed, scales[random_below(&worker->seed, 4)]);
}

static void scribble(struct worker *worker, struct block *block, size_t from, size_t to)
{
    bool sparse = random_below(&worker->seed, 2);
    for (size_t at = from; at < to; at += 8) {
        uint64_t word = random_next(&worker->seed);
        word = sparse && word % 3 ? 0 : word;
        size_t length = to - at < 8 ? to - at : 8;
        __builtin_memcpy(block->twin + at, &word, length);
    }
    memcpy(block->bytes + from, block->twin + from, to - from);
}

static void replace(struct worker *worker, struct block *block)
{
    free(block->bytes);
    block->size = random_size(worker);
    bool zeroed = random_below(&worker->seed, 2);
    block->bytes = zeroed ? calloc(block->size, 1) : malloc(block->size);
    REQUIRE(block->bytes);
    if (zeroed)
        memset(block->twin, 0, block->size);
    else
        scribble(worker, block, 0, block->size);
}

static void resize(struct worker *worker, struct block *block)
{
    size_t old = block->size;
    block->size = random_size(worker);
    block->bytes = realloc(block->bytes, block->size);
    REQUIRE(block->bytes);
    if (block->size > old)
        scribble(worker, block, old, block->size);
}

static void copy_through_a_file(struct worker *worker, struct block *to, size_t bytes)
{
    const struct block *from = &worker->blocks[random_below(&worker->seed, BLOCKS)];
    bytes = bytes < from->size ? bytes : from->size;
    REQUIRE(pwrite(worker->fd, from->bytes, bytes, 0) == (ssize_t)bytes);
    REQUIRE(pread(worker->fd, to->bytes, bytes, 0) == (ssize_t)bytes);
    memmove(to->twin, from->twin, bytes);
}

static void verify(const struct block *block)
{
    REQUIRE(memcmp(block->bytes, block->twin, block->size) == 0);
}

/* The parent overwrites the block while the child checks that it has not changed. */
static void fork_and_diverge(struct block *block)
{
    pid_t child = fork();
    if (child == 0) {
        verify(block);
        memset(block->bytes, 1, block->size);
        _exit(0);
    }
    memset(block->bytes, 2, block->size);
    REQUIRE(status_of(child) == 0);
    memset(block->twin, 2, block->size);
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    for (size_t i = 0; i < BLOCKS; i++) {
        worker->blocks[i].twin = worker->twins + i * MAX_BYTES;
        replace(worker, &worker->blocks[i]);
    }
    for (int step = 0; step < STEPS; step++) {
        struct block *block = &worker->blocks[random_below(&worker->seed, BLOCKS)];
        size_t point = random_below(&worker->seed, block->size);
        uint64_t action = random_below(&worker->seed, 20);
        if (action < 4)
            replace(worker, block);
        else if (action < 6)
            resize(worker, block);
        else if (action < 10)
            scribble(worker, block, point,
                     point + random_below(&worker->seed, block->size - point));
        else if (action < 13)
            copy_through_a_file(worker, block, point);
        else if (action < 14)
            fork_and_diverge(block);
        else
            verify(block);
    }
    for (size_t i = 0; i < BLOCKS; i++)
        verify(&worker->blocks[i]);
    return NULL;
}

int main(int argc, char **argv)
{
    static struct worker workers[THREADS];
    pthread_t threads[THREADS];
    REQUIRE(argc == 2);
    for (size_t i = 0; i < THREADS; i++) {
        workers[i].seed = strtoull(argv[1], NULL, 10) * THREADS + i;
        workers[i].fd = temporary_file(0);
        workers[i].twins = mmap(NULL, BLOCKS * MAX_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED,
                                temporary_file(BLOCKS * MAX_BYTES), 0);
        REQUIRE(workers[i].twins != MAP_FAILED);
        REQUIRE(pthread_create(&threads[i], NULL, work, &workers[i]) == 0);
    }
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
