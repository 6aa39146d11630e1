/*
 * Hands a call's buffers to the kernel. They are held resident for the duration, since the kernel
 * answers EFAULT to memory that is missing, and may be writing by DMA to memory that is there. A
 * call too large to hold at once is made in parts, and so is one that a pause has cut short:
 *
 *     struct buffers b;
 *     buffers_init(&b, buffer, bytes, BUFFERS_FILL, fd);
 *     while (buffers_next(&b))
 *         b.result = read(fd, b.parts->iov_base, b.parts->iov_len);
 *     return b.result;
 */
#pragma once

#include "job/tuning.h"
#include "runtime/preload/hold.h"
#include "runtime/swap/swap.h"

#include <sys/types.h>

enum buffers_use {
    BUFFERS_SEND,      /* the kernel reads them, and takes all that it can */
    BUFFERS_FILL,      /* it writes to them; from a pipe or socket, one part is a full answer */
    BUFFERS_FILL_ALL,  /* the call waits until they are full */
    BUFFERS_FILL_ONCE, /* the call cannot be continued */
};

enum { BUFFERS_WINDOW = 16 };

struct buffers {
    /* For the caller: what to pass now, how much went before it, and the call's result. */
    const struct iovec *parts;
    int count;
    size_t done;
    ssize_t result;

    const struct iovec *all;
    int all_count;
    enum buffers_use use;
    int fd;
    bool has_begun, is_paged, split;
    unsigned pauses; /* before the last part */
    size_t limit, offered;
    struct iovec single, window[BUFFERS_WINDOW];
    struct hold hold;
};

/* These set no more than they must, since every read and write of the job pays for it. */
static inline void buffers_init_vector(struct buffers *buffers, const struct iovec *all, int count,
                                       enum buffers_use use, int fd)
{
    buffers->parts = buffers->all = all;
    buffers->count = buffers->all_count = count;
    buffers->done = 0;
    buffers->result = 0;
    buffers->use = use;
    buffers->fd = fd;
    buffers->has_begun = buffers->split = false;
}

static inline void buffers_init(struct buffers *buffers, const void *buffer, size_t bytes,
                                enum buffers_use use, int fd)
{
    buffers->single = (struct iovec){(void *)buffer, bytes};
    buffers_init_vector(buffers, &buffers->single, 1, use, fd);
}

bool buffers_next_of_any(struct buffers *buffers);

/* Most calls have one small buffer that is not paged, and meet no pause. Those need no more. */
static inline bool buffers_next(struct buffers *buffers)
{
    if (buffers->has_begun)
        return (buffers->is_paged || buffers->split || buffers->pauses != swap_pauses) &&
               buffers_next_of_any(buffers);
    if (buffers->all != &buffers->single || buffers->single.iov_len > HOLD_STEP_BYTES ||
        pager_owns(buffers->single.iov_base) || pager_owns(buffers))
        return buffers_next_of_any(buffers);
    buffers->has_begun = true;
    buffers->is_paged = false;
    buffers->limit = SIZE_MAX;
    buffers->pauses = swap_pauses;
    return true;
}

/* Whether any of this vector is the pager's. */
bool buffers_are_paged(const struct iovec *all, size_t count);
