/* Copies to and from another process, with both sides held. A large one is made in parts. */
#include "job/peer_holds.h"
#include "job/tuning.h"
#include "runtime/pager/pager.h"
#include "runtime/preload/buffers.h"
#include "runtime/preload/foreign_jobs.h"
#include "runtime/preload/wrap.h"

#include <limits.h>

typedef ssize_t copy_function(pid_t pid, const struct iovec *local, unsigned long count,
                              const struct iovec *remote, unsigned long remote_count,
                              unsigned long flags);

struct cursor {
    const struct iovec *part, *end;
    size_t offset;
};

/* Empty at the end. */
static struct iovec rest_of_part(struct cursor *cursor)
{
    while (cursor->part < cursor->end && cursor->offset == cursor->part->iov_len) {
        cursor->part++;
        cursor->offset = 0;
    }
    if (cursor->part == cursor->end)
        return (struct iovec){0};
    return (struct iovec){(char *)cursor->part->iov_base + cursor->offset,
                          cursor->part->iov_len - cursor->offset};
}

static struct peer_desk *desk_of(pid_t pid)
{
    struct peer_desk *desk = peer_desk_of(job, pid);
    return desk || !job || pid == SYS(SYS_getpid) ? desk : peer_desk_of(foreign_job_of(pid), pid);
}

static ssize_t copy_part(copy_function *copy, pid_t pid, struct iovec local, struct iovec remote,
                         bool writes_remote)
{
    bool is_self = pid == SYS(SYS_getpid);
    struct peer_desk *desk = is_self ? NULL : desk_of(pid);
    struct span range = {remote.iov_base, remote.iov_len};
    pager_hold(local.iov_base, local.iov_len, !writes_remote);
    pager_hold(range.start, is_self ? range.bytes : 0, writes_remote);
    struct peer_slot *slot = desk ? peer_ask(desk, pid, range, writes_remote) : NULL;
    peer_begin_write(writes_remote ? desk : NULL, pid);
    ssize_t result = copy(pid, &local, 1, &remote, 1, 0);
    peer_end_write(writes_remote ? desk : NULL);
    peer_release(desk, slot);
    pager_unhold(range.start, is_self ? range.bytes : 0);
    pager_unhold(local.iov_base, local.iov_len);
    return result;
}

static ssize_t copy_in_parts(copy_function *copy, pid_t pid, struct cursor local,
                             struct cursor remote, bool writes_remote)
{
    for (ssize_t done = 0;;) {
        struct iovec here = rest_of_part(&local);
        struct iovec there = rest_of_part(&remote);
        size_t bytes = min_u64(min_u64(here.iov_len, there.iov_len), PEER_HOLD_BYTES);
        if (!bytes)
            return done;
        here.iov_len = there.iov_len = bytes;
        ssize_t result = copy_part(copy, pid, here, there, writes_remote);
        if (result != (ssize_t)bytes)
            return result >= 0 ? done + result : done ? done : result;
        done += result;
        local.offset += bytes;
        remote.offset += bytes;
    }
}

static bool needs_care(pid_t pid, const struct iovec *remote, size_t count, bool writes_remote)
{
    const struct peer_desk *desk = desk_of(pid);
    if (desk && writes_remote)
        return true;
    for (size_t i = 0; desk && i < count; i++)
        if ((uintptr_t)remote[i].iov_base - desk->start < desk->bytes)
            return true;
    return pager_owns(remote);
}

#define WRAP_COPY(name, writes_remote)                                                             \
    EXPORT ssize_t name(pid_t pid, const struct iovec *local, unsigned long count,                 \
                        const struct iovec *remote, unsigned long remote_count,                    \
                        unsigned long flags)                                                       \
    {                                                                                              \
        bool is_valid = local && remote && !flags && count <= IOV_MAX && remote_count <= IOV_MAX;  \
        if (!is_valid || !(buffers_are_paged(local, count) ||                                      \
                           needs_care(pid, remote, remote_count, writes_remote)))                  \
            return NEXT(name)(pid, local, count, remote, remote_count, flags);                     \
        return copy_in_parts(NEXT(name), pid, (struct cursor){local, local + count, 0},            \
                             (struct cursor){remote, remote + remote_count, 0}, writes_remote);    \
    }

WRAP_COPY(process_vm_readv, false)
WRAP_COPY(process_vm_writev, true)
