#include "runtime/pager/holds.h"

#include "runtime/pager/fault.h"
#include "runtime/pager/reclaim.h"

#include <string.h>
#include <sys/mman.h>

/* A length may be far more than a call will use, so a buffer that starts elsewhere is not ours. */
static bool clip_buffer(const void *address, size_t bytes, struct span *range)
{
    return pager_owns(address) && pager_clip(address, bytes, range);
}

static void add_hold(struct chunk *chunk)
{
    chunk->holds++;
    pager.holds++;
}

static void drop_hold(struct chunk *chunk)
{
    if (chunk->holds) { /* none in the child of a fork that a signal handler has made meanwhile */
        chunk->holds--;
        pager.holds--;
    }
}

void pager_hold(const void *address, size_t bytes, bool for_writing)
{
    struct span range;
    if (!clip_buffer(address, bytes, &range))
        return;
    pager_check_not_raw_fork();
    uint64_t mask = pager_enter();
    EACH_CHUNK (table, chunk, range)
        add_hold(chunk);
    fault_in_range(range, for_writing);
    pager_leave(mask);
}

void pager_unhold(const void *address, size_t bytes)
{
    struct span range;
    if (!clip_buffer(address, bytes, &range))
        return;
    uint64_t mask = pager_enter();
    EACH_CHUNK (table, chunk, range)
        drop_hold(chunk);
    pager_leave(mask);
}

size_t pager_hold_limit(size_t bytes)
{
    if (bytes <= CHUNK_BYTES)
        return bytes;
    uint64_t mask = pager_enter();
    /* A call stays whole while nothing has to make way for it, since splitting can be observed. */
    uint64_t share = limit_bytes(policy) / HOLD_DIVISOR;
    uint64_t absent =
        sub_sat(table->allocated, bytes_in(table, UNIT_ACTIVE) + bytes_in(table, UNIT_DEMAND_ZERO));
    bool whole =
        bytes <= share || (!policy_is_spilling(policy) && reclaim_fits(min_u64(bytes, absent)));
    pager_leave(mask);
    return whole ? bytes
                 : clamp_u64(share / CHUNK_BYTES * CHUNK_BYTES, CHUNK_BYTES, HOLD_STEP_BYTES);
}

/* Makes a chunk ordinary memory again, as far as it can be. */
static void restore_chunk(struct chunk *chunk)
{
    if (!chunk->live_pages)
        return;
    /* What the job has never touched must go on costing nothing. */
    if (!chunk_is_blank(table, chunk)) {
        fault_in_range(chunk_span(table, chunk), true);
    } else if (pager.backend->open) {
        chunk_try_resize_units(chunk, UNIT_SIZE_HUGE);
        unit_open_demand_zero(chunk_units(table, chunk));
    }
}

void holds_bring_in(struct chunk *chunk)
{
    add_hold(chunk);
    fault_in_range(chunk_span(table, chunk), true);
    drop_hold(chunk);
}

static void make_unevictable(struct chunk *chunk)
{
    if (!chunk->live_pages)
        return;
    holds_bring_in(chunk);
    /* The job may go on to protect it, after which it could not be populated. */
    if (chunk_units(table, chunk)->state == UNIT_DEMAND_ZERO)
        unit_populate_demand_zero(chunk_units(table, chunk));
    chunk->unevictable = chunk->live_pages > 0;
}

void pager_make_unevictable(const void *address, size_t bytes)
{
    struct span range;
    if (!clip_buffer(address, bytes, &range))
        return;
    EACH_CHUNK (table, chunk, range) {
        if (chunk->unevictable)
            continue;
        uint64_t mask = pager_enter();
        make_unevictable(chunk);
        pager_leave(mask);
    }
}

/* False if the chunk has to be overwritten instead. */
static bool forget_whole_chunk(struct chunk *chunk)
{
    struct unit *unit = chunk_units(table, chunk);
    if (unit->state == UNIT_DEMAND_ZERO && !chunk_is_held(chunk))
        return SYS(SYS_madvise, chunk_span(table, chunk).start, CHUNK_BYTES, MADV_DONTNEED) == 0;
    if (chunk->present)
        return false;
    store_release(unit_stored(table, unit), CHUNK_PIECES);
    chunk->zeroed = true;
    return true;
}

void pager_zero(void *address, size_t bytes)
{
    struct span range;
    if (!clip_buffer(address, bytes, &range))
        return;
    EACH_CHUNK (table, chunk, range) {
        struct span part = chunk_overlap(table, chunk, range);
        uint64_t mask = pager_enter();
        bool done =
            !chunk->kernel_owned &&
            (!chunk->live_pages || (part.bytes == CHUNK_BYTES && forget_whole_chunk(chunk)));
        pager_leave(mask);
        if (done)
            continue;
        if (chunk->unevictable || chunk->kernel_owned) /* the job may have protected it */
            SYS(SYS_madvise, part.start, part.bytes, MADV_DONTNEED);
        else
            memset(part.start, 0, part.bytes);
    }
}

bool pager_may_spill(const void *address)
{
    if (!pager_owns(address))
        return false;
    uint64_t mask = pager_enter(); /* pager_disable restores everything under the lock */
    bool may = !policy->is_disabled;
    pager_leave(mask);
    return may;
}

void pager_disable(enum disable_reason reason)
{
    uint64_t mask = pager_enter();
    if (!policy->is_disabled) {
        pager_mark_disabled(reason, 0);
        for (uint32_t i = 0; pager.backend && i < table->chunk_count; i++)
            restore_chunk(&table->chunks[i]);
        reclaim_free_frames(UINT64_MAX);
    }
    pager_leave(mask);
}
