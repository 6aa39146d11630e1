/* Locks that work inside signal handlers and malloc, and that a forked child can simply reset. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/*
 * Every lock that a thread of the job can wait for. A thread takes them in this order only, and
 * never two of one rank; debug builds check both. The pager's come last, because any code may call
 * malloc or fault on a block.
 */
enum lock_rank {
    RANK_PYTHON_CALLS, /* held while Python code runs, which may do anything */
    RANK_STAGING,
    RANK_CAPTURE_GATE,
    /* The GPU code's tables. None is held while another is taken. */
    RANK_GPU_TABLE,
    /* Held while the driver is asked something once. */
    RANK_VIRTUAL_MEMORY_PROBE,
    RANK_DEVICE_PROBE,
    RANK_DRIVER,

    RANK_SWAP,
    RANK_SWAP_SPACE,
    RANK_PAGER_START,
    RANK_FAULT_READER,
    RANK_PAGER,
    RANK_STORE,
    RANK_SIGNAL_ACTIONS,
    RANK_SWAP_RANGES, /* any code may call mmap */

    RANK_LAUNCHER, /* outside the job */
};

/* For a lock of another kind, such as a pthread_rwlock_t: bracket the time for which it is held. */
void rank_enter(enum lock_rank rank);
void rank_leave(enum lock_rank rank);
bool rank_is_held(enum lock_rank rank);

struct lock {
    atomic_uint state;
    enum lock_rank rank;
};

void lock_acquire(struct lock *lock);
void lock_release(struct lock *lock);
/* In a forked child, for a lock that a thread of the parent may have held. */
void lock_reset(struct lock *lock);

/* Whether the calling thread holds a lock of this one's rank. */
bool lock_held(const struct lock *lock);

/* A condition variable. Read a ticket, test the condition, then wait: no signal in between is lost.
 */
struct condvar {
    atomic_uint sequence;
    atomic_uint sleepers;
};

#define WAIT_FOREVER UINT64_MAX

unsigned condvar_ticket(struct condvar *condvar);
void condvar_wait(struct condvar *condvar, unsigned ticket, uint64_t timeout);

/* Waits with `lock` released. The condition must be one that changes only under that lock. */
void condvar_wait_unlocked(struct condvar *condvar, struct lock *lock, uint64_t timeout);
void condvar_wake_one(struct condvar *condvar);
void condvar_wake_all(struct condvar *condvar);
