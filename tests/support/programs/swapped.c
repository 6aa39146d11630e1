/* Swapped memory behaves like the memory that the job has mapped. */
#include "support/programs/reserves.h"

#include "arch/arch.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#define PART (4 * MIB)

static char *swapped_part(uint64_t seed)
{
    char *part = filled_reserve(PART, seed);
    swap_out(part);
    swap_out(part + PART / 2);
    swap_out(part + PART - 1);
    return part;
}

static void commit_purge_and_decommit(void)
{
    char *arena = reserved(1024 * MIB, PROT_NONE);
    REQUIRE(mprotect(arena, LARGE, READ_WRITE) == 0);
    for (size_t at = 0; at < LARGE; at += MIB)
        fill(arena + at, MIB, at / MIB);
    for (size_t at = 0; at < 6 * MIB; at += MIB)
        swap_out(arena + at);
    REQUIRE(madvise(arena, MIB, MADV_DONTNEED) == 0);
    REQUIRE(syscall(SYS_madvise, arena + MIB, MIB, MADV_DONTNEED) == 0);
    REQUIRE(mmap(arena + 2 * MIB, MIB, READ_WRITE, RESERVE | MAP_FIXED, -1, 0) != MAP_FAILED);
    REQUIRE(mprotect(arena + 3 * MIB, MIB, PROT_NONE) == 0);
    REQUIRE(madvise(arena + 3 * MIB, MIB, MADV_DONTNEED) == 0);
    REQUIRE(access(arena + 3 * MIB, F_OK) == -1 && errno == EFAULT);
    REQUIRE(mprotect(arena + 3 * MIB, MIB, READ_WRITE) == 0);
    REQUIRE(is_zero(arena, 4 * MIB));
    REQUIRE(madvise(arena + 4 * MIB, MIB, MADV_FREE) == 0);
    for (size_t at = 5 * MIB; at < LARGE; at += MIB)
        REQUIRE(holds(arena + at, MIB, at / MIB));
}

/* Each could split a mapping in three, and there are more of them than a process may have. */
static void many_small_purges(void)
{
    const size_t bytes = 4 * LARGE;
    char *arena = filled_reserve(bytes, 1);
    swap_out(arena + bytes - 1);
    for (size_t at = 0; at < bytes; at += 2 * PAGE)
        REQUIRE(madvise(arena + at, PAGE, MADV_DONTNEED) == 0);
    for (size_t at = 0; at < bytes; at += 2 * PAGE)
        REQUIRE(is_zero(arena + at, PAGE) &&
                *(uint64_t *)(arena + at + PAGE) == word_of(1, (at + PAGE) / sizeof(uint64_t)));
}

static void *keep_small_blocks(void *unused)
{
    enum { BYTES = 1000, COUNT = 40000 };
    char **blocks = malloc(COUNT * sizeof *blocks);
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < COUNT; i++) {
            blocks[i] = calloc(1, BYTES); /* the second time, from heaps that glibc has trimmed */
            REQUIRE(is_zero(blocks[i], BYTES));
            fill(blocks[i], BYTES, i);
        }
        swap_out(blocks[COUNT / 2]);
        for (size_t i = COUNT; i-- > 0;) {
            REQUIRE(holds(blocks[i], BYTES, i));
            free(blocks[i]);
        }
    }
    free(blocks);
    return unused;
}

static void small_blocks_of_two_threads(void)
{
    pthread_t other = started(keep_small_blocks, NULL);
    keep_small_blocks(NULL);
    pthread_join(other, NULL);
}

/* A preloaded allocator has its own, which goes past every malloc. */
static void operator_new(void)
{
    enum { BYTES = 200 * 1000, COUNT = 800 };
    void *(*allocate)(size_t) = (void *(*)(size_t))dlsym(RTLD_DEFAULT, "_Znwm");
    char *blocks[COUNT];
    for (size_t i = 0; i < COUNT; i++) {
        blocks[i] = allocate ? allocate(BYTES) : malloc(BYTES);
        fill(blocks[i], BYTES, i);
    }
    usleep(300000);
    for (size_t i = 0; i < COUNT; i++)
        REQUIRE(holds(blocks[i], BYTES, i));
}

static void system_calls_in_assembly(void)
{
    char *part = filled_reserve(PART, 1);
    memcpy(part, "/dev/zero", sizeof "/dev/zero");
    swap_out(part);
    swap_out(part + PART / 2);
    long fd = arch_syscall(SYS_openat, AT_FDCWD, (long)part, O_RDONLY, 0, 0, 0);
    struct stat *status = (struct stat *)(part + PAGE);
    REQUIRE(arch_syscall(SYS_fstat, fd, (long)status, 0, 0, 0, 0) == 0 && S_ISCHR(status->st_mode));
    REQUIRE(arch_syscall(SYS_read, fd, (long)(part + PART / 2), MIB, 0, 0, 0) == MIB);
    REQUIRE(is_zero(part + PART / 2, MIB));
}

static void written_pages_of_a_file(void)
{
    int fd = open("weights", O_RDWR | O_CREAT, 0600);
    char *piece = malloc(MIB / 2);
    for (size_t at = 0; at < LARGE; at += MIB / 2) {
        fill(piece, MIB / 2, 1);
        REQUIRE(write(fd, piece, MIB / 2) == MIB / 2);
    }
    char *weights = mmap(NULL, LARGE, READ_WRITE, MAP_PRIVATE, fd, 0);
    fill(weights, LARGE - MIB, 2);
    swap_out(weights + MIB);
    REQUIRE(holds(weights, LARGE - MIB, 2) && holds(weights + LARGE - MIB, MIB / 2, 1));
    REQUIRE(pread(fd, piece, MIB / 2, MIB) == MIB / 2 && holds(piece, MIB / 2, 1));
    REQUIRE(close(fd) == 0 && madvise(weights + MIB, MIB, MADV_DONTNEED) == 0);
    REQUIRE(holds(weights, MIB, 2) && holds(weights + MIB, MIB / 2, 1));
    free(piece);
}

static void remapping_grows_with_zeros(void)
{
    char *part = swapped_part(1);
    REQUIRE(mremap(part, PART, PART / 2, 0) == part);
    char *moved = mremap(part, PART / 2, 4 * PART, MREMAP_MAYMOVE);
    REQUIRE(moved != MAP_FAILED && holds(moved, PART / 2, 1));
    REQUIRE(is_zero(moved + PART / 2, 4 * PART - PART / 2));
    REQUIRE(madvise(moved, MIB, MADV_DONTNEED) == 0 && is_zero(moved, MIB));
}

static void calls_that_need_anonymous_memory(void)
{
    char *part = swapped_part(1);
    REQUIRE(madvise(part, MIB, MADV_WIPEONFORK) == 0);
    REQUIRE(mprotect(part + MIB, MIB, PROT_READ | PROT_EXEC) == 0 && !is_swapped(part + MIB));
    REQUIRE(madvise(part + 2 * MIB, MIB, MADV_DONTFORK) == 0);
    REQUIRE(mlock(part + 3 * MIB, PAGE) == 0);
    char first_locked = part[3 * MIB];
    swapped_part(2);
    pid_t child = fork();
    if (child == 0)
        _exit(!is_zero(part, MIB) || msync(part + 2 * MIB, MIB, MS_ASYNC) == 0 ||
              part[3 * MIB] != first_locked);
    REQUIRE(status_of(child) == 0 && holds(part, PART, 1));
}

/* The parent rewrites its swap file in place, except where a child can still read it. */
static void a_fork_keeps_its_own_view(void)
{
    int done[2];
    char *range = filled_reserve(LARGE, 1);
    REQUIRE(pipe(done) == 0);
    pid_t child = fork();
    if (child == 0) {
        REQUIRE(read(done[0], &(char){0}, 1) == 1 && holds(range, LARGE, 1));
        fill(range, LARGE, 4);
        _exit(!holds(range, LARGE, 4));
    }
    fill(range, LARGE, 2);
    fill(range, LARGE, 3);
    REQUIRE(write(done[1], "", 1) == 1 && status_of(child) == 0 && holds(range, LARGE, 3));
}

static void another_process_writes(void)
{
    char *range = filled_reserve(LARGE, 0);
    uint64_t *counts = (uint64_t *)reserved(PART, READ_WRITE);
    pid_t child = fork();
    if (child == 0) {
        for (int pass = 0; counts[0] == 0; pass++)
            fill(range, LARGE, (uint64_t)pass);
        for (size_t i = 1; i < PART / sizeof *counts; i += 16)
            REQUIRE(counts[i] == i);
        _exit(0);
    }
    REQUIRE(munmap(range, LARGE) == 0);
    for (uint64_t i = 1, word = 1; word; i += 16) {
        bool is_last = i >= PART / sizeof *counts;
        word = is_last ? 1 : i;
        struct iovec there = {is_last ? counts : counts + i, sizeof word};
        REQUIRE(process_vm_writev(child, &(struct iovec){&word, sizeof word}, 1, &there, 1, 0) > 0);
        word = !is_last;
        if (i % 1024 == 1)
            usleep(1000);
    }
    REQUIRE(status_of(child) == 0);
}

static void static_data_of_the_program(void)
{
    static _Alignas(PAGE) char zeros[LARGE];
    fill(zeros, LARGE, 1);
    swap_out(zeros + PART);
    pid_t child = fork();
    if (child == 0)
        _exit(!holds(zeros, LARGE, 1));
    REQUIRE(status_of(child) == 0 && holds(zeros, LARGE, 1));
    REQUIRE(madvise(zeros + PART, MIB, MADV_DONTNEED) == 0 && is_zero(zeros + PART, MIB));
}

/* Returns where the swapped part of its static data was. */
static char *load_use_and_unload(uint64_t seed)
{
    void *library = dlopen("$ORIGIN/libstatics.so", RTLD_NOW);
    char *zeros = library ? dlsym(library, "zeros") : NULL;
    REQUIRE(zeros && is_zero(zeros, 4 * PART));
    fill(zeros, 4 * PART, seed);
    swap_out(zeros + PART);
    REQUIRE(holds(zeros, 4 * PART, seed) && dlclose(library) == 0);
    return zeros + PART;
}

static void static_data_of_a_library_that_goes(void)
{
    load_use_and_unload(1);
    char *place = load_use_and_unload(2);
    /* As the loader would map the next library's code. */
    int fd = temporary_file(PAGE);
    REQUIRE(pwrite(fd, "code", 4, 0) == 4);
    REQUIRE(arch_syscall(SYS_mmap, (long)place, PAGE, PROT_READ, MAP_PRIVATE | MAP_FIXED_NOREPLACE,
                         fd, 0) == (long)place);
    REQUIRE(madvise(place, PAGE, MADV_DONTNEED) == 0 && memcmp(place, "code", 4) == 0);
}

MAIN(CASE(commit_purge_and_decommit), CASE(small_blocks_of_two_threads), CASE(many_small_purges),
     CASE(operator_new), CASE(system_calls_in_assembly), CASE(written_pages_of_a_file),
     CASE(remapping_grows_with_zeros), CASE(calls_that_need_anonymous_memory),
     CASE(a_fork_keeps_its_own_view), CASE(another_process_writes),
     CASE(static_data_of_the_program), CASE(static_data_of_a_library_that_goes))
