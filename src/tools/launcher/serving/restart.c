#include "tools/launcher/serving/restart.h"

#include "base/lock.h"
#include "base/procfs.h"
#include "base/sys.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

/* The kernel's own code for "again, unless a signal handler runs first". */
enum { RESTART_UNLESS_HANDLED = 514 };

enum timeout_form { NO_TIMEOUT, IN_MILLISECONDS, IN_TIMESPEC };

/* From signal(7). The calls on sockets get here only if the socket has a timeout. */
static const struct call {
    long number;
    enum timeout_form form;
    int timeout_argument;
    long timed_out;
} calls[] = {
    {ARCH_SYS_EPOLL_WAIT, IN_MILLISECONDS, 3, 0},
    {SYS_epoll_pwait, IN_MILLISECONDS, 3, 0},
    {SYS_epoll_pwait2, IN_TIMESPEC, 3, 0},
    {SYS_rt_sigtimedwait, IN_TIMESPEC, 2, -EAGAIN},
    {SYS_semtimedop, IN_TIMESPEC, 3, -EAGAIN},
    {.number = SYS_semop},
    {.number = SYS_read},
    {.number = SYS_readv},
    {.number = SYS_write},
    {.number = SYS_writev},
    {.number = SYS_recvfrom},
    {.number = SYS_recvmsg},
    {.number = SYS_recvmmsg},
    {.number = SYS_sendto},
    {.number = SYS_sendmsg},
    {.number = SYS_sendmmsg},
    {.number = SYS_sendfile},
    {.number = SYS_accept},
    {.number = SYS_accept4},
    {.number = SYS_connect},
};

/* UINT64_MAX for none. */
static uint64_t timeout_of(int tid, const struct call *call, const struct arch_call *made)
{
    long argument = made->arguments[call->timeout_argument];
    if (call->form == IN_MILLISECONDS && (int)argument >= 0)
        return (uint64_t)(int)argument * MILLISECOND;
    struct timespec span;
    struct iovec here = {&span, sizeof span};
    struct iovec there = {(void *)argument, sizeof span};
    if (call->form != IN_TIMESPEC || process_vm_readv(tid, &here, 1, &there, 1, 0) <= 0 ||
        span.tv_sec > INT32_MAX)
        return UINT64_MAX;
    return (uint64_t)span.tv_sec * SECOND + (uint64_t)span.tv_nsec;
}

static uint64_t sleeps_of(int tid)
{
    static const char name[] = "voluntary_ctxt_switches:\t";
    char path[48];
    char status[16 * KIB];
    (void)snprintf(path, sizeof path, "/proc/%d/status", tid);
    procfs_read(path, status, sizeof status);
    const char *line = procfs_find_line(status, name);
    return line ? procfs_number(line + strlen(name)) : 0;
}

/*
 * A restarted wait begins its timeout anew, so frequent pauses would keep it from ever ending. It
 * is the same wait as at the last pause if the thread has only gone back to sleep, and stopped.
 */
static bool has_timed_out(int tid, const struct arch_call *made, uint64_t timeout)
{
    static struct lock lock = {.rank = RANK_LAUNCHER};
    static struct wait {
        int tid;
        struct arch_call call;
        uint64_t sleeps, began_by;
    } waits[1021];
    struct wait now = {tid, *made, sleeps_of(tid), sys_now()};
    lock_acquire(&lock);
    struct wait *last = &waits[(size_t)tid % COUNT_OF(waits)];
    if (last->tid == tid && now.sleeps - last->sleeps <= 2 &&
        memcmp(&last->call, made, sizeof *made) == 0)
        now.began_by = last->began_by;
    bool is_over = sys_now() - now.began_by >= timeout;
    *last = is_over ? (struct wait){0} : now;
    lock_release(&lock);
    return is_over;
}

void restart_interrupted_call(int tid)
{
    struct arch_call made;
    if (!arch_traced_call(tid, &made) || made.result != -EINTR)
        return;
    for (const struct call *call = calls; call < calls + COUNT_OF(calls); call++) {
        if (call->number != made.number)
            continue;
        uint64_t timeout = timeout_of(tid, call, &made);
        bool is_over = timeout != UINT64_MAX && has_timed_out(tid, &made, timeout);
        arch_set_traced_result(tid, is_over ? call->timed_out : -RESTART_UNLESS_HANDLED);
    }
}
