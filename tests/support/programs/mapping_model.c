/*
 * mapping_model SEED
 *
 * As model.c, for memory that does not come from malloc's large blocks. Threads map, write, purge,
 * protect, remap and fork at random, with the calls that allocators make.
 */
#include "support/programs/reserves.h"

enum { THREADS = 4, AREAS = 4, STEPS = 90, SMALL_BYTES = 1000 };
enum kind { RESERVED, PLAIN, PRIVATE_FILE, SHARED, SMALL_BLOCKS, KINDS };

#define MAX_BYTES (12 * MIB)

struct worker {
    uint64_t seed;
    int fd;
    char *twins, *file; /* the second shows what `fd` holds */
    struct area {
        enum kind kind;
        char *bytes, *twin;
        char **small;
        size_t size;
    } areas[AREAS];
};

static size_t random_pages(struct worker *worker, size_t most_bytes)
{
    return (1 + random_below(&worker->seed, most_bytes / PAGE)) * PAGE;
}

static void verify(const struct area *area)
{
    for (size_t i = 0; area->kind == SMALL_BLOCKS && i < area->size / SMALL_BYTES; i++)
        REQUIRE(memcmp(area->small[i], area->twin + i * SMALL_BYTES, SMALL_BYTES) == 0);
    REQUIRE(area->kind == SMALL_BLOCKS || memcmp(area->bytes, area->twin, area->size) == 0);
}

static void copy_from_twin(struct area *area, size_t from, size_t bytes)
{
    if (area->kind != SMALL_BLOCKS)
        memcpy(area->bytes + from, area->twin + from, bytes);
    for (size_t i = from / SMALL_BYTES;
         area->kind == SMALL_BLOCKS && i < area->size / SMALL_BYTES &&
         i * SMALL_BYTES < from + bytes;
         i++)
        memcpy(area->small[i], area->twin + i * SMALL_BYTES, SMALL_BYTES);
}

static void scribble(struct worker *worker, struct area *area, size_t from, size_t bytes)
{
    size_t stride = random_below(&worker->seed, 3) ? bytes : random_pages(worker, 20 * PAGE);
    for (size_t at = from; at < from + bytes; at += stride) {
        fill(area->twin + at, stride == bytes ? bytes : 8, random_below(&worker->seed, 1 << 20));
        copy_from_twin(area, at, stride == bytes ? bytes : 8);
    }
}

static void replace(struct worker *worker, struct area *area)
{
    for (size_t i = area->size / SMALL_BYTES; area->kind == SMALL_BLOCKS && i-- > 0;)
        free(area->small[i]);
    REQUIRE(area->kind == SMALL_BLOCKS || !area->size || munmap(area->bytes, area->size) == 0);
    area->kind = (enum kind)random_below(&worker->seed, KINDS);
    area->size = random_pages(worker, MAX_BYTES);
    memset(area->twin, 0, area->size);
    if (area->kind == SMALL_BLOCKS) {
        for (size_t i = 0; i < area->size / SMALL_BYTES; i++)
            area->small[i] = calloc(1, SMALL_BYTES);
    } else if (area->kind == PRIVATE_FILE) {
        area->bytes = mmap(NULL, area->size, READ_WRITE, MAP_PRIVATE, worker->fd, 0);
        memcpy(area->twin, worker->file, area->size);
    } else if (area->kind == RESERVED) {
        area->bytes = reserved(area->size, PROT_NONE);
        REQUIRE(mprotect(area->bytes, area->size, READ_WRITE) == 0);
    } else {
        int sharing = area->kind == SHARED ? MAP_SHARED : MAP_PRIVATE;
        area->bytes = mmap(NULL, area->size, READ_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
    }
    REQUIRE(area->bytes != MAP_FAILED);
    verify(area);
    scribble(worker, area, 0, area->size);
}

static void purge(struct worker *worker, struct area *area, size_t from, size_t bytes)
{
    char *start = area->bytes + from;
    uint64_t way = area->kind > PLAIN ? 0 : random_below(&worker->seed, 4);
    if (way == 0) {
        REQUIRE(madvise(start, bytes, area->kind == SHARED ? MADV_REMOVE : MADV_DONTNEED) == 0);
    } else if (way == 1) {
        REQUIRE(madvise(start, bytes, MADV_FREE) == 0);
        memset(start, 0, bytes);
    } else {
        REQUIRE(way == 2
                    ? mmap(start, bytes, PROT_NONE, RESERVE | MAP_FIXED, -1, 0) == start
                    : !mprotect(start, bytes, PROT_NONE) && !madvise(start, bytes, MADV_DONTNEED));
        REQUIRE(mprotect(start, bytes, READ_WRITE) == 0);
    }
    if (area->kind == PRIVATE_FILE)
        memcpy(area->twin + from, worker->file + from, bytes);
    else
        memset(area->twin + from, 0, bytes);
}

static void protect_for_a_while(struct worker *worker, struct area *area, size_t from, size_t bytes)
{
    int protection = random_below(&worker->seed, 2) ? PROT_READ : PROT_NONE;
    REQUIRE(mprotect(area->bytes + from, bytes, protection) == 0);
    usleep(5000);
    REQUIRE(mprotect(area->bytes + from, bytes, READ_WRITE) == 0);
}

static void resize(struct worker *worker, struct area *area)
{
    size_t size = random_pages(worker, area->kind == SHARED ? area->size : MAX_BYTES);
    char *moved = mremap(area->bytes, area->size, size, MREMAP_MAYMOVE);
    if (moved == MAP_FAILED && errno == EFAULT) /* the kernel has not merged what was mapped over */
        return;
    REQUIRE(moved != MAP_FAILED);
    if (size > area->size && area->kind == PRIVATE_FILE)
        memcpy(area->twin + area->size, worker->file + area->size, size - area->size);
    else if (size > area->size)
        memset(area->twin + area->size, 0, size - area->size);
    area->bytes = moved;
    area->size = size;
}

/* The parent overwrites the area while the child checks that it has not changed. */
static void fork_and_diverge(struct area *area)
{
    pid_t child = fork();
    if (child == 0) {
        usleep(20000);
        verify(area);
        memset(area->bytes, 1, area->size);
        _exit(0);
    }
    if (area->kind != SHARED)
        memset(area->bytes, 2, area->size);
    REQUIRE(status_of(child) == 0);
    memset(area->twin, area->kind == SHARED ? 1 : 2, area->size);
}

static void step(struct worker *worker)
{
    struct area *area = &worker->areas[random_below(&worker->seed, AREAS)];
    size_t from = random_pages(worker, area->size) - PAGE;
    size_t bytes = random_pages(worker, area->size - from);
    uint64_t action = random_below(&worker->seed, area->kind == SMALL_BLOCKS ? 12 : 22);
    if (action < 2) {
        replace(worker, area);
    } else if (action < 7) {
        scribble(worker, area, from, bytes);
    } else if (action < 12) {
        verify(area);
    } else if (action < 16) {
        purge(worker, area, from, bytes);
    } else if (action < 17) {
        protect_for_a_while(worker, area, from, bytes);
    } else if (action < 19) {
        resize(worker, area);
    } else if (action < 21) {
        REQUIRE(pread(worker->fd, area->bytes + from, bytes, 0) == (ssize_t)bytes);
        memcpy(area->twin + from, worker->file, bytes);
    } else {
        fork_and_diverge(area);
    }
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    for (size_t i = 0; i < AREAS; i++) {
        worker->areas[i].twin = worker->twins + i * MAX_BYTES;
        worker->areas[i].small = malloc(MAX_BYTES / SMALL_BYTES * sizeof(char *));
        replace(worker, &worker->areas[i]);
    }
    for (int i = 0; i < STEPS; i++)
        step(worker);
    for (size_t i = 0; i < AREAS; i++)
        verify(&worker->areas[i]);
    return NULL;
}

static char *shared_view(int fd, size_t bytes)
{
    char *view = mmap(NULL, bytes, READ_WRITE, MAP_SHARED, fd, 0);
    REQUIRE(view != MAP_FAILED);
    return view;
}

int main(int argc, char **argv)
{
    static struct worker workers[THREADS];
    pthread_t threads[THREADS];
    REQUIRE(argc == 2);
    for (size_t i = 0; i < THREADS; i++) {
        workers[i].seed = strtoull(argv[1], NULL, 10) * THREADS + i;
        workers[i].fd = temporary_file(MAX_BYTES);
        workers[i].file = shared_view(workers[i].fd, MAX_BYTES);
        fill(workers[i].file, MAX_BYTES, i);
        workers[i].twins = shared_view(temporary_file(AREAS * MAX_BYTES), AREAS * MAX_BYTES);
        threads[i] = started(work, &workers[i]);
    }
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
