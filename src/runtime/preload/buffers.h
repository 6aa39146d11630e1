/*
 * Hands a call's buffers to the kernel. They are held resident for the duration, since the kernel
 * answers EFAULT to memory that is missing, and may be writing by DMA to memory that is there. A
 * call too large to hold at once is made in parts, and so is one that a pause has cut short:
 *
 *     struct buffers b = buffers_of(buffer, bytes, BUFFERS_FILL, fd);
 *     while (buffers_next(&b))
 *         b.result = read(fd, b.parts->iov_base, b.parts->iov_len);
 *     return b.result;
 */
#pragma once

#include "runtime/preload/hold.h"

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
    bool is_single, has_begun, is_paged, split;
    unsigned pauses; /* before the last part */
    size_t limit, offered;
    struct iovec single, window[BUFFERS_WINDOW];
    struct hold hold;
};

static inline struct buffers buffers_of(const void *buffer, size_t bytes, enum buffers_use use,
                                        int fd)
{
    return (struct buffers){
        .single = {(void *)buffer, bytes}, .is_single = true, .all_count = 1, .use = use, .fd = fd};
}

static inline struct buffers buffers_of_vector(const struct iovec *all, int count,
                                               enum buffers_use use, int fd)
{
    return (struct buffers){.all = all, .all_count = count, .use = use, .fd = fd};
}

bool buffers_next(struct buffers *buffers);

/* Whether any of this vector is the pager's. */
bool buffers_are_paged(const struct iovec *all, size_t count);
