/*
 * Staging memory: pinned slabs, handed out by the store's pieces and never rounded further. The
 * caller locks.
 *
 * Invariant: a buffer that a copy may still touch is not handed out again.
 * [test_offload_protocol.c]
 */
#pragma once

#include "base/extent_map.h"
#include "runtime/offload/copy_backend.h"

#include <sys/queue.h>

struct buffer {
    char *start; /* NULL for none */
    struct pool_slab *slab;
    uint32_t pieces;
};

struct slab_pool {
    struct copy_backend *backend;
    struct pool_slab *slabs;
    STAILQ_HEAD(, retired) retired; /* given back while a copy was using them; oldest first */
    uint64_t bytes, free_bytes, retired_bytes;
    uint64_t peak_in_use;
    enum staging_result stopped_by; /* why it cannot grow, or STAGING_MADE */
};

/* Up to `pieces` pieces, without waiting; none if that would leave less than `keep_free` bytes. */
struct buffer slab_pool_take(struct slab_pool *pool, uint32_t pieces, uint64_t keep_free);

/* Gives back a buffer, and the event after which no copy touches it. */
void slab_pool_retire(struct slab_pool *pool, struct buffer buffer, event_t last_use);

/* Waits for the oldest retired buffer; false if there is none, or the device has failed. */
bool slab_pool_wait(struct slab_pool *pool);

/* Frees what has not been needed since the last call, and lets the pool try to grow again. */
void slab_pool_trim(struct slab_pool *pool);
