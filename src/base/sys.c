#include "base/sys.h"

#include <errno.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <time.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

enum { GLIBC_SETXID_SIGNAL = 33, PRIVATE_MEMORY = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE };

long sys_call6(long number, long a, long b, long c, long d, long e, long f)
{
    return arch_syscall(number, a, b, c, d, e, f);
}

uint64_t sys_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

void sys_sleep(uint64_t nanoseconds)
{
    struct timespec span = {(time_t)(nanoseconds / SECOND), (long)(nanoseconds % SECOND)};
    SYS(SYS_nanosleep, &span);
}

uint64_t sys_random(void)
{
    uint64_t value = sys_now(); /* good enough where getrandom is refused */
    SYS(SYS_getrandom, &value, sizeof value, GRND_NONBLOCK);
    return value;
}

uint64_t sys_soft_limit(int resource)
{
    struct rlimit limit = {.rlim_cur = RLIM_INFINITY};
    SYS(SYS_getrlimit, resource, &limit);
    return limit.rlim_cur;
}

char *sys_reserve(size_t bytes, size_t alignment)
{
    long start = SYS(SYS_mmap, 0, bytes + alignment, PROT_NONE, PRIVATE_MEMORY, -1, 0);
    if (start < 0)
        return NULL;
    uintptr_t aligned = round_up((uintptr_t)start, alignment);
    SYS(SYS_munmap, start, aligned - (uintptr_t)start);
    SYS(SYS_munmap, aligned + bytes, (uintptr_t)start + alignment - aligned);
    return (char *)aligned;
}

void sys_wait_shared(atomic_uint *word, unsigned value, uint64_t nanoseconds)
{
    struct timespec span = {(time_t)(nanoseconds / SECOND), (long)(nanoseconds % SECOND)};
    SYS(SYS_futex, word, FUTEX_WAIT, value, &span);
}

void sys_wake_shared(atomic_uint *word)
{
    SYS(SYS_futex, word, FUTEX_WAKE, INT32_MAX);
}

void *sys_table(size_t bytes)
{
    long start = SYS(SYS_mmap, 0, bytes, PROT_READ | PROT_WRITE, PRIVATE_MEMORY, -1, 0);
    if (start < 0)
        return NULL;
    SYS(SYS_madvise, start, bytes, MADV_NOHUGEPAGE);
    SYS(SYS_madvise, start, bytes, MADV_DONTDUMP);
    return (void *)start;
}

void sys_unmap(void *address, size_t bytes)
{
    if (address)
        SYS(SYS_munmap, address, bytes);
}

int sys_replace(void *address, size_t bytes, int protection)
{
    long result = SYS(SYS_mmap, address, bytes, protection, PRIVATE_MEMORY | MAP_FIXED, -1, 0);
    return result < 0 ? (int)result : 0;
}

/* A growth that cannot succeed asks without harm. */
bool sys_is_one_mapping(void *address, size_t bytes)
{
    return SYS(SYS_mremap, address, bytes, ARCH_IMPOSSIBLE_MAPPING_BYTES, 0) != -EFAULT;
}

void sys_populate(void *address, size_t bytes)
{
    if (SYS(SYS_madvise, address, bytes, MADV_POPULATE_WRITE) != -EINVAL)
        return;
    /* Before Linux 5.14. The exchange writes to the page, and loses no other thread's store. */
    for (size_t offset = 0; offset < bytes; offset += PAGE_BYTES) {
        volatile atomic_char *byte = (volatile atomic_char *)address + offset;
        char expected = 0;
        atomic_compare_exchange_strong(byte, &expected, 0);
    }
}

void (*_Atomic sys_before_blocking_signals)(void);

uint64_t sys_block_signals(void)
{
    if (sys_before_blocking_signals)
        sys_before_blocking_signals();
    uint64_t blocked = ~((uint64_t)1 << (GLIBC_SETXID_SIGNAL - 1));
    uint64_t previous = 0;
    SYS(SYS_rt_sigprocmask, SIG_SETMASK, &blocked, &previous, sizeof blocked);
    return previous;
}

void sys_set_signal_mask(uint64_t mask)
{
    SYS(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
}

bool sys_signals_are_blocked(void)
{
    uint64_t mask = 0;
    SYS(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &mask, sizeof mask);
    return mask >> (SIGUSR1 - 1) & mask >> (SIGPROF - 1) & 1; /* we block all or none */
}

uint64_t sys_mask_bits(const sigset_t *mask)
{
    uint64_t bits;
    memcpy(&bits, mask, sizeof bits);
    return bits;
}

sigset_t sys_mask_from_bits(uint64_t bits)
{
    sigset_t mask = {0};
    memcpy(&mask, &bits, sizeof bits);
    return mask;
}

void sys_append_number(char *text, uint64_t number)
{
    char digits[21];
    char *first = digits + sizeof digits - 1;
    *first = '\0';
    do
        *--first = (char)('0' + number % 10);
    while (number /= 10);
    memcpy(text + strlen(text), first, strlen(first) + 1);
}

void sys_abort(const char *message)
{
    static const char prefix[] = "overspill: ";
    SYS(SYS_write, 2, prefix, sizeof prefix - 1);
    SYS(SYS_write, 2, message, strlen(message));
    SYS(SYS_write, 2, "\n", 1);
    abort();
}
