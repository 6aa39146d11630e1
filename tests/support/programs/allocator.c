/* The allocator's contract, and the calls that change a block's mapping. */
#include "support/programs/program.h"

#include <malloc.h>
#include <sys/mman.h>

static void every_entry_point(void)
{
    const size_t bytes = 20 * MIB + 8;
    void *aligned = NULL;
    REQUIRE(posix_memalign(&aligned, MIB, bytes) == 0);
    struct {
        void *block;
        size_t alignment;
    } all[] = {
        {malloc(bytes), 16},
        {calloc(bytes, 1), 16},
        {realloc(NULL, bytes), 16},
        {reallocarray(NULL, bytes / 8, 8), 16},
        {aligned, MIB},
        {aligned_alloc(64, bytes), 64},
        {memalign(2 * MIB, bytes), 2 * MIB},
        {valloc(bytes), 4096},
        {pvalloc(bytes), 4096},
    };
    const size_t count = sizeof all / sizeof *all;
    for (size_t i = 0; i < count; i++) {
        REQUIRE(all[i].block && (uintptr_t)all[i].block % all[i].alignment == 0);
        REQUIRE(malloc_usable_size(all[i].block) >= bytes);
        fill(all[i].block, bytes, i);
    }
    for (size_t i = 0; i < count; i++) {
        REQUIRE(holds(all[i].block, bytes, i));
        free(all[i].block);
    }
}

static void impossible_requests_fail(void)
{
    volatile size_t huge = SIZE_MAX;
    char *block = filled(LARGE, 1);
    void *result = NULL;
    REQUIRE(!malloc(huge) && errno == ENOMEM);
    REQUIRE(!malloc(huge >> 12) && errno == ENOMEM);
    REQUIRE(!calloc(huge / 2, 4) && errno == ENOMEM);
    REQUIRE(posix_memalign(&result, 24, LARGE) == EINVAL);
    REQUIRE(posix_memalign(&result, 64, huge >> 12) == ENOMEM);
    char *grown = realloc(block, huge >> 12);
    if (!grown)
        REQUIRE(holds(block, LARGE, 1));
    REQUIRE(!grown);
    free(block);
}

static void calloc_zeroes_recycled_memory(void)
{
    static const size_t sizes[] = {100 * KIB, MIB + 1, 3 * MIB, 7 * MIB, 9 * MIB + 5, LARGE};
    char *neighbour = filled(MIB + 8, 2);
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
            free(filled(sizes[i], 1));
            char *block = calloc(sizes[i], 1);
            REQUIRE(block && is_zero(block, sizes[i]));
            free(block);
        }
    }
    REQUIRE(holds(neighbour, MIB + 8, 2));
    free(neighbour);
}

static void realloc_keeps_contents(void)
{
    char *block = NULL;
    char *obstacle = NULL;
    size_t size = 0;
    for (size_t next = 1000; next < 2 * LARGE; next = next * 3 / 2 / 8 * 8) {
        block = realloc(block, next);
        REQUIRE(block && holds(block, size, 1));
        fill(block, size = next, 1);
        if (next % 16) { /* so that it sometimes cannot grow where it is */
            free(obstacle);
            obstacle = malloc(next);
        }
    }
    for (size /= 5; size > 100; size /= 5) {
        block = realloc(block, size);
        REQUIRE(block && holds(block, size, 1));
    }
    free(obstacle);
    free(block);
}

static void mid_sized_blocks_are_paged(void)
{
    enum { COUNT = 1500 };
    static char *blocks[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        blocks[i] = filled(64 * KIB + i * 64, i);
    for (size_t i = 0; i < COUNT; i++) {
        REQUIRE(holds(blocks[i], 64 * KIB + i * 64, i));
        free(blocks[i]);
    }
}

static void small_blocks_push_large_ones_out(void)
{
    enum { COUNT = 32 * 1024 };
    static char *small[COUNT];
    char *large = filled(LARGE, 1);
    for (size_t i = 0; i < COUNT; i++)
        fill(small[i] = malloc(KIB), KIB, i);
    REQUIRE(holds(large, LARGE, 1) && holds(small[7], KIB, 7));
    free(large);
}

static void reading_just_past_a_block_is_harmless(void)
{
    volatile size_t bytes = 16 * MIB;
    char *block = filled(bytes, 1);
    (void)((volatile char *)block)[bytes + 8];
    char *next = filled(LARGE, 2);
    REQUIRE(holds(block, bytes, 1) && holds(next, LARGE, 2));
    free(next);
    free(block);
}

static void madvise_means_the_same(void)
{
    char *block = filled(LARGE, 1);
    REQUIRE(madvise(block + 4096, LARGE / 2, MADV_HUGEPAGE) == 0);
    REQUIRE(madvise(block, LARGE, MADV_WILLNEED) == 0);
    spill();
    REQUIRE(madvise(block + MIB, 9 * MIB, MADV_DONTNEED) == 0);
    spill();
    REQUIRE(holds(block, MIB, 1) && is_zero(block + MIB, 9 * MIB));
    REQUIRE(((uint64_t *)block)[10 * MIB / 8] == word_of(1, 10 * MIB / 8));
    free(block);
}

static void mprotect_means_the_same(void)
{
    char *block = filled(LARGE, 1);
    REQUIRE(mprotect(block + MIB, 8192, PROT_READ) == 0);
    spill();
    REQUIRE(holds(block, LARGE, 1));
    pid_t child = fork();
    if (child == 0) {
        block[MIB - 1] = 1;
        block[MIB] = 1;
        _exit(0);
    }
    REQUIRE(WTERMSIG(status_of(child)) == SIGSEGV);
    free(block); /* still protected */
    block = filled(LARGE, 2);
    REQUIRE(holds(block, LARGE, 2));
    free(block);
}

static void mlock_keeps_pages_resident(void)
{
    enum { PAGES = 8 };
    unsigned char resident[PAGES];
    char *block = filled(LARGE, 1);
    REQUIRE(mlock(block, PAGES * 4096UL) == 0);
    spill();
    REQUIRE(mincore(block, PAGES * 4096UL, resident) == 0 && !memchr(resident, 0, PAGES));
    REQUIRE(munlock(block, PAGES * 4096UL) == 0 && holds(block, LARGE, 1));
    free(block);
}

MAIN(CASE(every_entry_point), CASE(impossible_requests_fail), CASE(calloc_zeroes_recycled_memory),
     CASE(realloc_keeps_contents), CASE(mid_sized_blocks_are_paged),
     CASE(small_blocks_push_large_ones_out), CASE(reading_just_past_a_block_is_harmless),
     CASE(madvise_means_the_same), CASE(mprotect_means_the_same), CASE(mlock_keeps_pages_resident))
