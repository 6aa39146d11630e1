#include "runtime/offload/slab_pool.h"

#include "base/sys.h"
#include "job/tuning.h"
#include "runtime/store/codec.h"

#include <stdlib.h>

struct pool_slab {
    struct slab memory;
    struct extent_map map;
    uint32_t free_pieces;
    struct pool_slab *next;
};

struct retired {
    struct buffer buffer;
    event_t last_use;
    STAILQ_ENTRY(retired) link;
};

static uint64_t bytes_of(struct buffer buffer)
{
    return (uint64_t)buffer.pieces * PIECE_BYTES;
}

static void put_back(struct slab_pool *pool, struct buffer buffer)
{
    uint32_t first = (uint32_t)((buffer.start - buffer.slab->memory.start) / PIECE_BYTES);
    extent_map_release(&buffer.slab->map, first, buffer.pieces);
    buffer.slab->free_pieces += buffer.pieces;
    pool->free_bytes += bytes_of(buffer);
}

static void reuse_oldest(struct slab_pool *pool)
{
    struct retired *retired = STAILQ_FIRST(&pool->retired);
    STAILQ_REMOVE_HEAD(&pool->retired, link);
    pool->retired_bytes -= bytes_of(retired->buffer);
    pool->backend->ops->destroy_event(pool->backend, retired->last_use);
    put_back(pool, retired->buffer);
    free(retired);
}

static void reuse_what_is_idle(struct slab_pool *pool)
{
    while (STAILQ_FIRST(&pool->retired) &&
           pool->backend->ops->event_done(pool->backend, STAILQ_FIRST(&pool->retired)->last_use))
        reuse_oldest(pool);
}

bool slab_pool_wait(struct slab_pool *pool)
{
    if (!STAILQ_FIRST(&pool->retired) ||
        !pool->backend->ops->wait(pool->backend, STAILQ_FIRST(&pool->retired)->last_use))
        return false;
    reuse_oldest(pool);
    return true;
}

void slab_pool_retire(struct slab_pool *pool, struct buffer buffer, event_t last_use)
{
    if (!last_use) {
        put_back(pool, buffer);
        return;
    }
    struct retired *retired = malloc(sizeof *retired);
    CHECK(retired);
    *retired = (struct retired){.buffer = buffer, .last_use = last_use};
    STAILQ_INSERT_TAIL(&pool->retired, retired, link);
    pool->retired_bytes += bytes_of(buffer);
}

static enum staging_result add_slab(struct slab_pool *pool, uint64_t bytes)
{
    struct pool_slab *slab = malloc(sizeof *slab);
    uint32_t pieces = (uint32_t)(bytes / PIECE_BYTES);
    if (!slab || !extent_map_init(&slab->map, pieces)) {
        free(slab);
        return STAGING_NO_RAM;
    }
    slab->memory = (struct slab){.bytes = bytes};
    enum staging_result result = pool->backend->ops->make_slab(pool->backend, &slab->memory);
    if (result != STAGING_MADE) {
        extent_map_destroy(&slab->map);
        free(slab);
        return result;
    }
    slab->free_pieces = pieces;
    slab->next = pool->slabs;
    pool->slabs = slab;
    pool->bytes += bytes;
    pool->free_bytes += bytes;
    return result;
}

static void grow(struct slab_pool *pool, uint64_t wanted)
{
    uint64_t bytes = max_u64(wanted, min_u64(pool->bytes / SLAB_DIVISOR, MAX_SLAB_BYTES));
    bytes = round_up(bytes, MIN_SLAB_BYTES);
    do {
        bool allowed = pool->bytes + bytes <= pool->backend->max_staging;
        pool->stopped_by = allowed ? add_slab(pool, bytes) : STAGING_NO_RAM;
        bytes = bytes / 2 / MIN_SLAB_BYTES * MIN_SLAB_BYTES;
    } while (pool->stopped_by != STAGING_MADE && bytes);
}

static struct buffer find(struct slab_pool *pool, uint32_t pieces)
{
    for (; pieces > 0; pieces /= 2) {
        for (struct pool_slab *slab = pool->slabs; slab; slab = slab->next) {
            uint32_t first =
                slab->free_pieces >= pieces ? extent_map_find(&slab->map, pieces) : EXTENT_NONE;
            if (first != EXTENT_NONE) {
                extent_map_claim(&slab->map, first, pieces);
                slab->free_pieces -= pieces;
                return (struct buffer){slab->memory.start + (size_t)first * PIECE_BYTES, slab,
                                       pieces};
            }
        }
    }
    return (struct buffer){0};
}

struct buffer slab_pool_take(struct slab_pool *pool, uint32_t pieces, uint64_t keep_free)
{
    uint64_t wanted = (uint64_t)pieces * PIECE_BYTES;
    if (pool->free_bytes < wanted + keep_free)
        reuse_what_is_idle(pool);
    if (pool->free_bytes < wanted + keep_free && pool->stopped_by == STAGING_MADE)
        grow(pool, wanted);
    uint64_t available =
        min_u64(pool->free_bytes, sub_sat(pool->free_bytes + pool->retired_bytes, keep_free));
    struct buffer buffer = find(pool, (uint32_t)(min_u64(wanted, available) / PIECE_BYTES));
    pool->free_bytes -= bytes_of(buffer);
    pool->peak_in_use = max_u64(pool->peak_in_use, pool->bytes - pool->free_bytes);
    return buffer;
}

void slab_pool_trim(struct slab_pool *pool)
{
    reuse_what_is_idle(pool);
    /* One slab always stays, as what is on the disk can come back only through the pool. */
    for (struct pool_slab **link = &pool->slabs; *link && (*link)->next;) {
        struct pool_slab *slab = *link;
        if (slab->free_pieces < slab->map.cells ||
            pool->bytes - slab->memory.bytes < pool->peak_in_use) {
            link = &slab->next;
            continue;
        }
        *link = slab->next;
        pool->bytes -= slab->memory.bytes;
        pool->free_bytes -= slab->memory.bytes;
        pool->backend->ops->free_slab(pool->backend, slab->memory);
        extent_map_destroy(&slab->map);
        free(slab);
    }
    pool->peak_in_use = pool->bytes - pool->free_bytes;
    pool->stopped_by = STAGING_MADE;
}
