/* Locks that work inside signal handlers and malloc, and that a forked child can simply reset. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* A thread takes locks in this order only; debug builds check it. */
enum lock_rank {
    RANK_PAGER_START,
    RANK_FAULT_READER,
    RANK_PAGER,
    RANK_STORE,
    RANK_SEGV_ACTION,
};

struct lock {
    atomic_uint state;
    enum lock_rank rank;
};

void lock_acquire(struct lock *lock);
void lock_release(struct lock *lock);

/* Whether the calling thread holds a lock of this one's rank. */
bool lock_held(const struct lock *lock);

/* A condition. Read a ticket, test the condition, then wait: no signal in between is lost. */
struct condvar {
    atomic_uint sequence;
    atomic_uint sleepers;
};

#define WAIT_FOREVER UINT64_MAX

unsigned condvar_ticket(struct condvar *event);
void condvar_wait(struct condvar *event, unsigned ticket, uint64_t timeout);

/* Waits with `lock` released. The condition must be one that changes only under that lock. */
void condvar_wait_unlocked(struct condvar *event, struct lock *lock, uint64_t timeout);
void condvar_wake_one(struct condvar *event);
void condvar_wake_all(struct condvar *event);
