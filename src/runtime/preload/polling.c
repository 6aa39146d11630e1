/* The calls that wait for descriptors. Some also take a signal mask. */
#include "runtime/pager/backend/signals/masks.h"
#include "runtime/pager/pager.h"
#include "runtime/preload/hold.h"
#include "runtime/preload/wrap.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>

#define WRAP_POLL(name, parameters, arguments)                                                     \
    EXPORT int name parameters                                                                     \
    {                                                                                              \
        if (!pager_owns(events))                                                                   \
            return NEXT(name) arguments;                                                           \
        struct hold hold;                                                                          \
        hold_range(&hold, events, (size_t)count * sizeof *events, true);                           \
        int result = NEXT(name) arguments;                                                         \
        hold_end(&hold);                                                                           \
        return result;                                                                             \
    }

#define POLL struct pollfd *events, nfds_t count
#define EPOLL int fd, struct epoll_event *events, int count, int timeout
#define KERNEL_MASK mask_for_kernel(mask, &(sigset_t){0})

WRAP_POLL(poll, (POLL, int timeout), (events, count, timeout))
WRAP_POLL(ppoll, (POLL, const struct timespec *timeout, const sigset_t *mask),
          (events, count, timeout, KERNEL_MASK))
WRAP_POLL(epoll_wait, (EPOLL), (fd, events, count, timeout))
WRAP_POLL(epoll_pwait, (EPOLL, const sigset_t *mask), (fd, events, count, timeout, KERNEL_MASK))

int epoll_pwait2(int fd, struct epoll_event *events, int count, const struct timespec *timeout,
                 const sigset_t *mask);

EXPORT int epoll_pwait2(int fd, struct epoll_event *events, int count,
                        const struct timespec *timeout, const sigset_t *mask)
{
    if (!NEXT(epoll_pwait2))
        return (int)as_libc_result(-ENOSYS);
    if (!pager_owns(events))
        return NEXT(epoll_pwait2)(fd, events, count, timeout, KERNEL_MASK);
    struct hold hold;
    hold_range(&hold, events, (size_t)count * sizeof *events, true);
    int result = NEXT(epoll_pwait2)(fd, events, count, timeout, KERNEL_MASK);
    hold_end(&hold);
    return result;
}

EXPORT int pselect(int count, fd_set *readable, fd_set *writable, fd_set *exceptional,
                   const struct timespec *timeout, const sigset_t *mask)
{
    return NEXT(pselect)(count, readable, writable, exceptional, timeout, KERNEL_MASK);
}
