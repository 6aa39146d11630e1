#include "runtime/preload/forks.h"

#include "base/service.h"
#include "job/job.h"
#include "runtime/attribution/attribution.h"
#include "runtime/gpu/placement.h"
#include "runtime/pager/pager.h"
#include "runtime/preload/bootstrap.h"
#include "runtime/preload/thread_start.h"
#include "runtime/preload/wrap.h"
#include "runtime/swap/swap.h"

#include <errno.h>
#include <sched.h>
#include <stdarg.h>
#include <unistd.h>

/* A stack's size is not given, so this much of it stays resident. */
#define CLONE_STACK_BYTES (8 * MIB)

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): glibc's names
void _IO_list_lock(void);
void _IO_list_unlock(void);
void _IO_list_resetlock(void);
int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void), void *dso);
pid_t _Fork(void);

/* fork goes on to take the list of streams, whose holder may be waiting for the pager. */
static void before_fork(void)
{
    if (!job)
        return;
    _IO_list_lock();
    pager_before_fork();
}

static void after_fork_in_parent(void)
{
    if (!job)
        return;
    pager_after_fork_in_parent();
    _IO_list_unlock();
}

static void begin_child(bool is_clone)
{
    if (!job)
        return;
    int saved_errno = errno;
    bootstrap_begin();
    _IO_list_resetlock();
    services_after_fork_in_child(is_clone);
    thread_start_after_fork_in_child();
    placement_after_fork_in_child();
    pager_after_fork_in_child();
    attribution_after_fork_in_child(budget_inherited());
    bootstrap_end();
    errno = saved_errno;
}

static void after_fork_in_child(void)
{
    begin_child(false);
}

/*
 * The handlers registered first run closest to the fork. Ours must be those, since any other
 * handler may touch spilled memory.
 */
void forks_register_handlers(void)
{
    static atomic_flag registered = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&registered))
        NEXT(__register_atfork)(before_fork, after_fork_in_parent, after_fork_in_child, NULL);
}

EXPORT int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void),
                             void *dso)
{
    forks_register_handlers();
    return NEXT(__register_atfork)(prepare, parent, child, dso);
}

/* A fork that skips the handlers. A child cannot use our blocks without them. */
EXPORT pid_t _Fork(void)
{
    return pager_range.bytes || !NEXT(_Fork) ? fork() : NEXT(_Fork)();
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static bool is_like_fork(uint64_t flags)
{
    return pager_range.bytes && !(flags & (CLONE_VM | CLONE_FILES | CLONE_SIGHAND | CLONE_SETTLS));
}

/* A pause stops only threads, and waits for a child of vfork. */
static void note_sharer(uint64_t flags)
{
    if (flags & CLONE_VM && !(flags & (CLONE_THREAD | CLONE_VFORK)))
        swap_forbid();
}

struct clone_start {
    int (*run)(void *);
    void *argument;
};

static int run_clone(void *argument)
{
    const struct clone_start *start = argument;
    begin_child(true);
    return start->run(start->argument);
}

EXPORT int clone(int (*run)(void *), void *stack, int flags, void *argument, ...)
{
    va_list arguments;
    va_start(arguments, argument);
    void *more[3];
    for (size_t i = 0; i < COUNT_OF(more); i++)
        more[i] = va_arg(arguments, void *);
    va_end(arguments);
    for (size_t depth = 1; pager_owns(stack) && depth < CLONE_STACK_BYTES; depth += MIB)
        pager_make_unevictable((char *)stack - depth, 1);
    note_sharer((unsigned)flags);
    if (!run || !is_like_fork((unsigned)flags))
        return NEXT(clone)(run, stack, flags, argument, more[0], more[1], more[2]);
    before_fork();
    int result = NEXT(clone)(run_clone, stack, flags, &(struct clone_start){run, argument}, more[0],
                             more[1], more[2]);
    after_fork_in_parent();
    return result;
}

bool forks_redirect(long number, const long *a, long *result)
{
    enum { CLONE3_STACK = 5 }; /* among the words of its arguments, of which the flags come first */
    const uint64_t *words = (const uint64_t *)a[0];
    if (number == ARCH_SYS_FORK || (number == SYS_clone && a[0] == SIGCHLD && a[1] == 0)) {
        *result = fork();
        return true;
    }
    if (!(number == SYS_clone && is_like_fork((uint64_t)a[0]) && !a[1]) &&
        !(number == SYS_clone3 && words && is_like_fork(words[0]) && !words[CLONE3_STACK]))
        return false;
    before_fork();
    long child = sys_call6(number, a[0], a[1], a[2], a[3], a[4], a[5]);
    if (child == 0)
        begin_child(true);
    else
        after_fork_in_parent();
    *result = as_libc_result(child);
    return true;
}
