/* Private anonymous mappings behave as the kernel's do, while most of them are spilled. */
#include "support/programs/program.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#define PAGE ((size_t)4096)

enum { READ_WRITE = PROT_READ | PROT_WRITE, PRIVATE = MAP_PRIVATE | MAP_ANONYMOUS };

static char *mapped(size_t bytes, uint64_t seed)
{
    char *region = mmap(NULL, bytes, READ_WRITE, PRIVATE, -1, 0);
    REQUIRE(region != MAP_FAILED && is_zero(region, bytes));
    fill(region, bytes, seed);
    return region;
}

static bool holds_from(const char *region, size_t from, size_t to, uint64_t seed)
{
    for (size_t i = from / 8; i < to / 8; i++)
        if (((const uint64_t *)region)[i] != word_of(seed, i))
            return false;
    return true;
}

static void many_mappings_are_paged(void)
{
    char *regions[40];
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < 40; i++)
            regions[i] = mapped(3 * MIB + i * PAGE, i);
        for (size_t i = 0; i < 40; i++)
            REQUIRE(holds(regions[i], 3 * MIB + i * PAGE, i) &&
                    munmap(regions[i], 3 * MIB + i * PAGE) == 0);
    }
}

static void parts_are_unmapped(void)
{
    char *region = mapped(LARGE, 1);
    REQUIRE(munmap(region + 1, PAGE) == -1 && errno == EINVAL);
    REQUIRE(munmap(region, 3 * MIB) == 0 && munmap(region + 20 * MIB + PAGE, 5 * MIB) == 0);
    REQUIRE(munmap(region + LARGE - MIB, MIB) == 0);
    /* The kernel may give the holes to anyone, the ordinary allocator included. */
    char *others[64];
    for (size_t i = 0; i < 64; i++)
        others[i] = filled(60 * KIB, i);
    spill();
    REQUIRE(holds_from(region, 3 * MIB, 20 * MIB + PAGE, 1));
    REQUIRE(holds_from(region, 25 * MIB + PAGE, LARGE - MIB, 1));
    for (size_t i = 0; i < 64; i++) {
        REQUIRE(holds(others[i], 60 * KIB, i));
        free(others[i]);
    }
}

static void a_mapping_is_resized(void)
{
    size_t bytes = 9 * MIB + PAGE;
    char *region = mapped(bytes, 1);
    for (int step = 0; step < 6; step++) {
        char *obstacle = step % 2 ? mapped(4 * MIB, 2) : NULL;
        region = mremap(region, bytes, bytes + 13 * MIB, MREMAP_MAYMOVE);
        REQUIRE(region != MAP_FAILED && holds(region, bytes, 1));
        REQUIRE(is_zero(region + bytes, 13 * MIB));
        fill(region, bytes += 13 * MIB, 1);
        REQUIRE(!obstacle || (holds(obstacle, 4 * MIB, 2) && munmap(obstacle, 4 * MIB) == 0));
    }
    REQUIRE(mremap(region, bytes, 5 * MIB, 0) == region);
    region = mremap(region, 5 * MIB, 7 * MIB, MREMAP_MAYMOVE);
    REQUIRE(holds(region, 5 * MIB, 1) && is_zero(region + 5 * MIB, 2 * MIB));
}

static void a_file_is_mapped_over_a_part(void)
{
    char *region = mapped(LARGE, 1);
    char *window = region + 40 * MIB + PAGE;
    int fd = open("window", O_RDWR | O_CREAT, 0600);
    REQUIRE(ftruncate(fd, 3 * MIB) == 0);
    REQUIRE(mmap(window, 3 * MIB, READ_WRITE, MAP_SHARED | MAP_FIXED, fd, 0) == window);
    spill();
    pid_t child = fork();
    if (child == 0) {
        fill(window, 3 * MIB, 2);
        _exit(!holds(region, 40 * MIB + PAGE, 1));
    }
    REQUIRE(status_of(child) == 0 && holds(window, 3 * MIB, 2));
    REQUIRE(holds_from(region, 43 * MIB + PAGE, LARGE, 1) && munmap(region, LARGE) == 0);
    spill();
    uint64_t first = 0;
    REQUIRE(read(fd, &first, sizeof first) == sizeof first && first == word_of(2, 0));
}

static void a_hole_is_mapped_again(void)
{
    char *region = mapped(LARGE, 1);
    char *hole = region + 8 * MIB;
    REQUIRE(munmap(hole, 8 * MIB) == 0);
    REQUIRE(mmap(hole, 8 * MIB, READ_WRITE, PRIVATE | MAP_FIXED, -1, 0) == hole);
    fill(hole, 8 * MIB, 2);
    char *block = filled(8 * MIB, 3);
    spill();
    REQUIRE(holds(hole, 8 * MIB, 2) && holds(block, 8 * MIB, 3) && holds(region, 8 * MIB, 1));
    free(block);
}

/* As OpenBLAS and JIT compilers do. */
static void protecting_untouched_memory_costs_nothing(void)
{
    char *region = mmap(NULL, 3 * LARGE, READ_WRITE, PRIVATE, -1, 0);
    REQUIRE(mprotect(region, 3 * LARGE, PROT_READ) == 0);
    spill();
    pid_t child = fork();
    if (child == 0) {
        region[LARGE] = 1;
        _exit(0);
    }
    REQUIRE(WTERMSIG(status_of(child)) == SIGSEGV && region[LARGE] == 0);
    REQUIRE(mprotect(region, 3 * LARGE, READ_WRITE) == 0);
    fill(region, MIB, 1);
    REQUIRE(madvise(region, MIB, MADV_DONTNEED) == 0 && is_zero(region, MIB));
    REQUIRE(munmap(region, 3 * LARGE) == 0);
}

/* As naming a range does, or a runtime that makes its system calls in assembly. */
static void a_mapping_is_split_unseen(void)
{
    char *region = mapped(LARGE, 1);
    char *pages[] = {region + MIB + PAGE, region + LARGE - MIB + PAGE}; /* spilled, and not */
    for (size_t i = 0; i < 2; i++) {
        long result = SYS_madvise;
        __asm__ volatile("syscall"
                         : "+a"(result)
                         : "D"(pages[i]), "S"(PAGE), "d"(MADV_RANDOM)
                         : "rcx", "r11", "memory");
        REQUIRE(result == 0);
    }
    spill();
    REQUIRE(holds(region, LARGE, 1));
}

static void shared_memory_stays_shared(void)
{
    char *region = mmap(NULL, 8 * MIB, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    spill();
    pid_t child = fork();
    if (child == 0) {
        fill(region, 8 * MIB, 1);
        _exit(0);
    }
    REQUIRE(status_of(child) == 0 && holds(region, 8 * MIB, 1));
}

enum { MODEL_REGIONS = 10, MAX_PAGES = 4000 };

/* One number for each page says what it holds; 0 stands for zeros. */
struct model {
    char *start;
    size_t pages;
    uint64_t seeds[MAX_PAGES];
};

static void write_pages(struct model *model, size_t from, size_t to, uint64_t *seed)
{
    for (size_t page = from; page < to; page++)
        fill(model->start + page * PAGE, PAGE, model->seeds[page] = 1 + random_below(seed, 1000));
}

static void change(struct model *model, uint64_t *seed)
{
    size_t from = random_below(seed, model->pages);
    size_t count = 1 + random_below(seed, model->pages - from);
    size_t pages = 1 + random_below(seed, MAX_PAGES);
    uint64_t action = random_below(seed, 5);
    if (action == 0) {
        REQUIRE(madvise(model->start + from * PAGE, count * PAGE, MADV_DONTNEED) == 0);
        memset(model->seeds + from, 0, count * sizeof *model->seeds);
    } else if (action == 1) {
        model->start = mremap(model->start, model->pages * PAGE, pages * PAGE, MREMAP_MAYMOVE);
        REQUIRE(model->start != MAP_FAILED);
        memset(model->seeds + pages, 0, (MAX_PAGES - pages) * sizeof *model->seeds);
        model->pages = pages;
    } else if (action == 2) {
        REQUIRE(munmap(model->start + from * PAGE, (model->pages - from) * PAGE) == 0);
        memset(model->seeds + from, 0, (MAX_PAGES - from) * sizeof *model->seeds);
        model->pages = from % 2 ? from : 0;
        REQUIRE(model->pages || !from || munmap(model->start, from * PAGE) == 0);
    } else {
        write_pages(model, from, from + count, seed);
    }
}

static void random_calls_agree_with_a_model(void)
{
    static struct model models[MODEL_REGIONS];
    uint64_t seed = 1;
    for (int step = 0; step < 150; step++) {
        struct model *model = &models[random_below(&seed, MODEL_REGIONS)];
        if (!model->pages) {
            model->pages = MAX_PAGES - random_below(&seed, 1000);
            model->start = mmap(NULL, model->pages * PAGE, READ_WRITE, PRIVATE, -1, 0);
            write_pages(model, 0, model->pages, &seed);
        }
        change(model, &seed);
        for (size_t page = 0; page < model->pages; page++)
            REQUIRE(model->seeds[page] ? holds(model->start + page * PAGE, PAGE, model->seeds[page])
                                       : is_zero(model->start + page * PAGE, PAGE));
    }
}

MAIN(CASE(many_mappings_are_paged), CASE(parts_are_unmapped), CASE(a_mapping_is_resized),
     CASE(a_file_is_mapped_over_a_part), CASE(a_hole_is_mapped_again),
     CASE(protecting_untouched_memory_costs_nothing), CASE(shared_memory_stays_shared),
     CASE(a_mapping_is_split_unseen), CASE(random_calls_agree_with_a_model))
