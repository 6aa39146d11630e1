#include "runtime/preload/buffers.h"

#include "base/sys.h"
#include "runtime/pager/pager.h"
#include "runtime/pager/reserve.h"

#include <limits.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

bool buffers_are_paged(const struct iovec *all, size_t count)
{
    if (!pager_range.bytes || !all || count > IOV_MAX)
        return false;
    for (size_t i = 0; i < count; i++)
        if (pager_owns(all[i].iov_base))
            return true;
    return pager_owns(all);
}

/* Offers the next `limit` bytes after `done`; false if there are none. */
static bool fill_window(struct buffers *buffers)
{
    size_t skip = buffers->done;
    buffers->parts = buffers->window;
    buffers->count = 0;
    buffers->offered = 0;
    for (int i = 0; i < buffers->all_count && buffers->count < BUFFERS_WINDOW; i++) {
        struct iovec part = buffers->all[i];
        size_t bytes = min_u64(sub_sat(part.iov_len, skip), buffers->limit - buffers->offered);
        if (bytes)
            buffers->window[buffers->count++] = (struct iovec){(char *)part.iov_base + skip, bytes};
        buffers->offered += bytes;
        skip = sub_sat(skip, part.iov_len);
    }
    return buffers->count > 0;
}

static void begin(struct buffers *buffers)
{
    buffers->has_begun = true;
    buffers->limit = SIZE_MAX;
    buffers->is_paged = buffers_are_paged(buffers->all, (size_t)buffers->all_count);
    size_t paged = 0;
    for (int i = 0; i < buffers->all_count && buffers->is_paged; i++)
        if (pager_owns(buffers->all[i].iov_base))
            paged += min_u64(buffers->all[i].iov_len, pager_range.bytes);
    size_t limit = paged ? pager_hold_limit(paged) : 0;
    /* A read from a file cannot be paused, however much memory it fills. */
    if (!paged && buffers->use == BUFFERS_FILL && buffers->all == &buffers->single &&
        buffers->single.iov_len > HOLD_STEP_BYTES && !pager_has_room_for(buffers->single.iov_len)) {
        paged = buffers->single.iov_len;
        limit = UNPAUSED_READ_BYTES;
    }
    buffers->split = limit < paged;
    if (buffers->split) {
        buffers->limit = limit;
        fill_window(buffers);
    }
}

static struct stat status_of(const struct buffers *buffers)
{
    struct stat status = {0};
    SYS(SYS_fstat, buffers->fd, &status);
    return status;
}

/* Reading on from a pipe or a socket could block where the job's one call would have returned. */
static bool may_continue(const struct buffers *buffers)
{
    if (buffers->use != BUFFERS_FILL)
        return buffers->use != BUFFERS_FILL_ONCE;
    mode_t mode = status_of(buffers).st_mode;
    return mode && !S_ISFIFO(mode) && !S_ISSOCK(mode);
}

/* Whether the call is one that goes on to its end, unless it is interrupted. */
static bool was_cut(const struct buffers *buffers)
{
    enum { MEMORY_DEVICES = 1 }; /* such as /dev/zero and /dev/urandom */
    if (buffers->pauses == swap_pauses || buffers->result <= 0 || buffers->use == BUFFERS_FILL_ONCE)
        return false;
    struct stat status = status_of(buffers);
    if (buffers->use == BUFFERS_FILL)
        return S_ISCHR(status.st_mode) && major(status.st_rdev) == MEMORY_DEVICES;
    int type = SOCK_STREAM;
    SYS(SYS_getsockopt, buffers->fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type});
    return type == SOCK_STREAM && !S_ISREG(status.st_mode);
}

bool buffers_next_of_any(struct buffers *buffers)
{
    if (!buffers->has_begun) {
        begin(buffers);
    } else {
        if (buffers->is_paged)
            hold_end(&buffers->hold);
        bool is_complete_part = buffers->split && buffers->result == (ssize_t)buffers->offered;
        bool goes_on = is_complete_part ? may_continue(buffers) : was_cut(buffers);
        if (buffers->result > 0)
            buffers->done += (size_t)buffers->result;
        if (!goes_on || !fill_window(buffers)) {
            if (buffers->done) /* an error after some progress is the next call's to report */
                buffers->result = (ssize_t)buffers->done;
            return false;
        }
        buffers->split = true;
    }
    if (buffers->is_paged)
        hold_vector(&buffers->hold, buffers->parts, (size_t)buffers->count,
                    buffers->use != BUFFERS_SEND);
    buffers->pauses = swap_pauses;
    return true;
}
