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

void lock_acquire(struct lock *lock)
{
    DEBUG_CHECK(held_ranks >> lock->rank == 0);
    held_ranks |= 1U << lock->rank;
    for (int spin = 0; spin < SPINS; spin++) {
        if (try_acquire(lock))
            return;
        __builtin_ia32_pause();
    }
    while (atomic_exchange(&lock->state, CONTENDED) != UNLOCKED)
        SYS(SYS_futex, &lock->state, FUTEX_WAIT_PRIVATE, CONTENDED, NULL);
}

void lock_release(struct lock *lock)
{
    DEBUG_CHECK(lock_held(lock));
    if (atomic_exchange(&lock->state, UNLOCKED) == CONTENDED)
        SYS(SYS_futex, &lock->state, FUTEX_WAKE_PRIVATE, 1);
    held_ranks &= ~(1U << lock->rank);
}

bool lock_held(const struct lock *lock)
{
    return held_ranks >> lock->rank & 1;
}

unsigned condvar_ticket(struct condvar *event)
{
    return atomic_load(&event->sequence);
}

void condvar_wait(struct condvar *event, unsigned ticket, uint64_t timeout)
{
    struct timespec span = {(time_t)(timeout / SECOND), (long)(timeout % SECOND)};
    /* Sequentially consistent with wake(): it sees this sleeper, or the kernel sees its bump. */
    atomic_fetch_add(&event->sleepers, 1);
    SYS(SYS_futex, &event->sequence, FUTEX_WAIT_PRIVATE, ticket,
        timeout == WAIT_FOREVER ? NULL : &span);
    atomic_fetch_sub(&event->sleepers, 1);
}

void condvar_wait_unlocked(struct condvar *event, struct lock *lock, uint64_t timeout)
{
    unsigned ticket = condvar_ticket(event);
    lock_release(lock);
    condvar_wait(event, ticket, timeout);
    lock_acquire(lock);
}

static void wake(struct condvar *event, int count)
{
    atomic_fetch_add(&event->sequence, 1);
    if (atomic_load(&event->sleepers) > 0)
        SYS(SYS_futex, &event->sequence, FUTEX_WAKE_PRIVATE, count);
}

void condvar_wake_one(struct condvar *event)
{
    wake(event, 1);
}

void condvar_wake_all(struct condvar *event)
{
    wake(event, INT_MAX);
}
