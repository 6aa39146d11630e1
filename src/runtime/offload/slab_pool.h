/*
 * Staging memory: pinned slabs, handed out by the store's pieces and never rounded further. The
 * caller locks.
 *
 * Invariant: a buffer that a copy may still touch is not handed out again.
 */
#pragma once

#include "base/extent_map.h"
#include "runtime/offload/copy_backend.h"

struct buffer {
    char *start; /* NULL for none */
    struct pool_slab *slab;
    uint32_t pieces;
};

struct pool {
    struct mover *mover;
    struct pool_slab *slabs;
    struct retired *oldest_retired, *newest_retired;
    uint64_t bytes, free_bytes, retired_bytes;
    uint64_t most_in_use;
    enum staging_result stopped_by; /* why it cannot grow, or STAGING_MADE */
};

/* Up to `pieces` pieces, without waiting; none if that would leave less than `spare` bytes. */
struct buffer pool_take(struct pool *pool, uint32_t pieces, uint64_t spare);

/* Gives back a buffer, and the mark after which no copy touches it. */
void pool_retire(struct pool *pool, struct buffer buffer, mark_t last_use);

/* Waits for the oldest retired buffer; false if there is none, or the device has failed. */
bool pool_wait(struct pool *pool);

/* Frees what has not been needed since the last call, and lets the pool try to grow again. */
void pool_trim(struct pool *pool);
