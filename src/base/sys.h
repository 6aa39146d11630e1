/*
 * System calls that bypass libc. Code inside a job must not re-enter Overspill's own wrappers,
 * change errno or hit a cancellation point. Every call returns -errno on failure.
 */
#pragma once

#include "arch/arch.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>

/* Newer than the headers of the oldest systems that we build on. */
#ifndef SYS_io_uring_setup
#define SYS_io_uring_setup 425
#endif
#ifndef SYS_io_uring_enter
#define SYS_io_uring_enter 426
#define SYS_io_uring_register 427
#endif
#ifndef SYS_clone3
#define SYS_clone3 435
#endif
#ifndef SYS_close_range
#define SYS_close_range 436
#endif
#ifndef SYS_epoll_pwait2
#define SYS_epoll_pwait2 441
#endif
#ifndef MREMAP_DONTUNMAP
#define MREMAP_DONTUNMAP 4
#endif

#define KIB ((uint64_t)1 << 10)
#define MIB ((uint64_t)1 << 20)
#define GIB ((uint64_t)1 << 30)
#define MILLISECOND ((uint64_t)1000000)
#define SECOND ((uint64_t)1000000000)

/* A range of addresses. */
struct span {
    char *start;
    size_t bytes;
};

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Everything else in our libraries is hidden. */
#define EXPORT __attribute__((visibility("default")))

/* Initial-exec, because the other models may call malloc on first use. */
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

long sys_call6(long number, long a, long b, long c, long d, long e, long f);

#define SYS_PADDED(number, a, b, c, d, e, f, ...)                                                  \
    sys_call6(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define SYS(...) SYS_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static inline uint64_t clamp_u64(uint64_t value, uint64_t low, uint64_t high)
{
    return max_u64(low, min_u64(value, high));
}

/* Saturating subtraction: a - b, or zero where b is larger. */
static inline uint64_t sub_sat(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

static inline uint64_t round_up(uint64_t value, uint64_t multiple)
{
    return (value + multiple - 1) / multiple * multiple;
}

uint64_t sys_now(void);
void sys_sleep(uint64_t nanoseconds);
uint64_t sys_random(void);

/* For a word that processes share: sleeps while it has the value, and wakes all that do. */
void sys_wait_shared(atomic_uint *word, unsigned value, uint64_t nanoseconds);
void sys_wake_shared(atomic_uint *word);

/* UINT64_MAX if there is none. */
uint64_t sys_soft_limit(int resource);

/* Inaccessible address space that costs no memory; NULL on failure. */
char *sys_reserve(size_t bytes, size_t alignment);

/* A zeroed table that costs memory only where it is written; NULL on failure. */
void *sys_table(size_t bytes);
void sys_unmap(void *address, size_t bytes);

/* Replaces a range that the caller owns with empty private memory. */
int sys_replace(void *address, size_t bytes, int protection);

bool sys_is_one_mapping(void *address, size_t bytes);

/* Gives every page of a writable range its own memory, keeping the contents. */
void sys_populate(void *address, size_t bytes);

/* Signal masks as the kernel sees them. Blocking leaves glibc's setuid broadcast open. */
uint64_t sys_block_signals(void);
void sys_set_signal_mask(uint64_t mask);
bool sys_signals_are_blocked(void);
uint64_t sys_mask_bits(const sigset_t *mask);
sigset_t sys_mask_from_bits(uint64_t bits);

/* Optional. A thread cannot fault with its signals blocked, so the pager sees to its stack first.
 */
extern void (*_Atomic sys_before_blocking_signals)(void);

/* For a signal handler, where snprintf is not safe. `text` needs room for 20 more digits. */
void sys_append_number(char *text, uint64_t number);

/* Aborts with a message. CHECK is always on; DEBUG_CHECK is for invariants that cost time. */
_Noreturn void sys_abort(const char *message);

#define STRINGIFY_TOKEN(token) #token
#define STRINGIFY(macro) STRINGIFY_TOKEN(macro)
#define CHECK(condition)                                                                           \
    ((condition)                                                                                   \
         ? (void)0                                                                                 \
         : sys_abort("internal error at " __FILE__ ":" STRINGIFY(__LINE__) ": " #condition))

#ifdef NDEBUG
#define DEBUG_CHECK(condition) ((void)sizeof(condition))
#else
#define DEBUG_CHECK(condition) CHECK(condition)
#endif
