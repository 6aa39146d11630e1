#include "base/lock.h"

#include "base/sys.h"

#include <limits.h>
#include <linux/futex.h>
#include <time.h>

enum { UNLOCKED, LOCKED, CONTENDED };

/* About as long as one remapping, which is what a lock is usually held for. */
enum { SPINS = 400 };

static THREAD_LOCAL unsigned held_ranks;

static bool try_acquire(struct lock *lock)
{
    unsigned expected = UNLOCKED;
    return atomic_load_explicit(&lock->state, memory_order_relaxed) == UNLOCKED &&
           atomic_compare_exchange_strong(&lock->state, &expected, LOCKED);
}

void rank_enter(enum lock_rank rank)
{
    DEBUG_CHECK(held_ranks >> rank == 0);
    held_ranks |= 1U << rank;
}

void rank_leave(enum lock_rank rank)
{
    held_ranks &= ~(1U << rank);
}

bool rank_is_held(enum lock_rank rank)
{
    return held_ranks >> rank & 1;
}

void lock_acquire(struct lock *lock)
{
    rank_enter(lock->rank);
    for (int spin = 0; spin < SPINS; spin++) {
        if (try_acquire(lock))
            return;
        arch_spin_pause();
    }
    while (atomic_exchange(&lock->state, CONTENDED) != UNLOCKED)
        SYS(SYS_futex, &lock->state, FUTEX_WAIT_PRIVATE, CONTENDED, NULL);
}

void lock_release(struct lock *lock)
{
    DEBUG_CHECK(lock_held(lock));
    if (atomic_exchange(&lock->state, UNLOCKED) == CONTENDED)
        SYS(SYS_futex, &lock->state, FUTEX_WAKE_PRIVATE, 1);
    rank_leave(lock->rank);
}

void lock_reset(struct lock *lock)
{
    lock->state = UNLOCKED;
}

bool lock_held(const struct lock *lock)
{
    return rank_is_held(lock->rank);
}

unsigned condvar_ticket(struct condvar *condvar)
{
    return atomic_load(&condvar->sequence);
}

void condvar_wait(struct condvar *condvar, unsigned ticket, uint64_t timeout)
{
    struct timespec span = {(time_t)(timeout / SECOND), (long)(timeout % SECOND)};
    /* Sequentially consistent with wake(): it sees this sleeper, or the kernel sees its bump. */
    atomic_fetch_add(&condvar->sleepers, 1);
    SYS(SYS_futex, &condvar->sequence, FUTEX_WAIT_PRIVATE, ticket,
        timeout == WAIT_FOREVER ? NULL : &span);
    atomic_fetch_sub(&condvar->sleepers, 1);
}

void condvar_wait_unlocked(struct condvar *condvar, struct lock *lock, uint64_t timeout)
{
    unsigned ticket = condvar_ticket(condvar);
    lock_release(lock);
    condvar_wait(condvar, ticket, timeout);
    lock_acquire(lock);
}

static void wake(struct condvar *condvar, int count)
{
    atomic_fetch_add(&condvar->sequence, 1);
    if (atomic_load(&condvar->sleepers) > 0)
        SYS(SYS_futex, &condvar->sequence, FUTEX_WAKE_PRIVATE, count);
}

void condvar_wake_one(struct condvar *condvar)
{
    wake(condvar, 1);
}

void condvar_wake_all(struct condvar *condvar)
{
    wake(condvar, INT_MAX);
}
