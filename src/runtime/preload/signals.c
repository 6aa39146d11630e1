/*
 * Keeps SIGSEGV ours and unblocked, while the job sees what it asked for. See pager/backend/segv.h.
 */
#include "runtime/pager/backend/segv.h"
#include "runtime/pager/pager.h"
#include "runtime/preload/wrap.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/select.h>

static const sigset_t *for_kernel(const sigset_t *mask, sigset_t *copy)
{
    if (!mask || !job)
        return mask;
    *copy = *mask;
    segv_mask_to_kernel(copy);
    return copy;
}

EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *previous)
{
    if (!job)
        return NEXT(sigaction)(number, action, previous);
    /* Copies, because the originals may be in spilled memory. */
    struct sigaction wanted;
    struct sigaction found;
    if (action) {
        wanted = *action;
        segv_mask_to_kernel(&wanted.sa_mask);
        action = &wanted;
    }
    int result = number == SIGSEGV ? segv_job_sigaction(action, &found)
                                   : NEXT(sigaction)(number, action, &found);
    if (result == 0 && previous) {
        segv_mask_to_job(&found.sa_mask);
        *previous = found;
    }
    return result;
}

static sighandler_t set_segv_handler(sighandler_t handler, unsigned flags)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = (int)flags};
    struct sigaction previous;
    return sigaction(SIGSEGV, &action, &previous) == 0 ? previous.sa_handler : SIG_ERR;
}

#define WRAP_SIGNAL(name, flags)                                                                   \
    EXPORT sighandler_t name(int number, sighandler_t handler)                                     \
    {                                                                                              \
        return number == SIGSEGV ? set_segv_handler(handler, flags) : NEXT(name)(number, handler); \
    }

WRAP_SIGNAL(signal, SA_RESTART)
WRAP_SIGNAL(sysv_signal, SA_RESETHAND | SA_NODEFER)
WRAP_SIGNAL(__sysv_signal, SA_RESETHAND | SA_NODEFER) /* `signal` in strict C */

#define WRAP_SET_MASK(name)                                                                        \
    EXPORT int name(int how, const sigset_t *mask, sigset_t *previous)                             \
    {                                                                                              \
        if (!job)                                                                                  \
            return NEXT(name)(how, mask, previous);                                                \
        sigset_t copy;                                                                             \
        sigset_t found = {0};                                                                      \
        int result = NEXT(name)(how, for_kernel(mask, &copy), &found);                             \
        segv_mask_to_job(&found);                                                                  \
        if (result == 0 && previous)                                                               \
            *previous = found;                                                                     \
        return result;                                                                             \
    }

WRAP_SET_MASK(sigprocmask)
WRAP_SET_MASK(pthread_sigmask)

int pthread_attr_setsigmask_np(pthread_attr_t *attributes, const sigset_t *mask);

EXPORT int pthread_attr_setsigmask_np(pthread_attr_t *attributes, const sigset_t *mask)
{
    sigset_t copy;
    if (!NEXT(pthread_attr_setsigmask_np))
        return ENOSYS;
    return NEXT(pthread_attr_setsigmask_np)(attributes, for_kernel(mask, &copy));
}

EXPORT int sigsuspend(const sigset_t *mask)
{
    sigset_t copy;
    return NEXT(sigsuspend)(for_kernel(mask, &copy));
}

EXPORT int pselect(int count, fd_set *readable, fd_set *writable, fd_set *exceptional,
                   const struct timespec *timeout, const sigset_t *mask)
{
    sigset_t copy;
    return NEXT(pselect)(count, readable, writable, exceptional, timeout, for_kernel(mask, &copy));
}

EXPORT int ppoll(struct pollfd *fds, nfds_t count, const struct timespec *timeout,
                 const sigset_t *mask)
{
    sigset_t copy;
    pager_hold(fds, count * sizeof *fds, true);
    int result = NEXT(ppoll)(fds, count, timeout, for_kernel(mask, &copy));
    pager_unhold(fds, count * sizeof *fds);
    return result;
}

EXPORT int epoll_pwait(int fd, struct epoll_event *events, int count, int timeout,
                       const sigset_t *mask)
{
    sigset_t copy;
    pager_hold(events, (size_t)count * sizeof *events, true);
    int result = NEXT(epoll_pwait)(fd, events, count, timeout, for_kernel(mask, &copy));
    pager_unhold(events, (size_t)count * sizeof *events);
    return result;
}
