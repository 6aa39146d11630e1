#include "runtime/pager/fault.h"

#include "runtime/pager/fork.h"
#include "runtime/pager/io.h"
#include "runtime/pager/policy/access_sampler.h"
#include "runtime/pager/policy/lookahead.h"
#include "runtime/pager/policy/readahead.h"
#include "runtime/pager/policy/thrash.h"
#include "runtime/pager/reclaim.h"
#include "runtime/pager/resident_limit.h"
#include "runtime/pager/stall.h"

#include <string.h>
#include <sys/mman.h>

enum { FAULT_AROUND_CHUNKS = 7, HOLD_FRACTION = 4 };

#define HOLD_STEP_BYTES (8 * MIB)

static void note_touch(const char *address, bool is_write)
{
    access_sampler_touch(address, is_write);
    if (lookahead_is_stale())
        workers_wake(&pager.workers);
}

/* Where a fault is dear, a block that is being filled gets its next few idle frames with it. */
static void map_following_chunks(struct chunk *chunk)
{
    struct chunk *end = pager.chunks + pager.chunk_count;
    for (int mapped = 0; mapped < FAULT_AROUND_CHUNKS && ++chunk < end; mapped++) {
        struct unit *unit = chunk_units(chunk);
        struct frame frame;
        if (chunk->live_pages < CHUNK_PAGES || chunk->present || chunk->zeroed ||
            chunk->unit_size != UNIT_SIZE_HUGE || unit->block_pages ||
            readahead_depth(CHUNK_BYTES) < 4 || !reclaim_idle_frame(UNIT_SIZE_HUGE, &frame))
            return;
        note_touch(chunk_span(chunk).start, true);
        unit_map(unit, frame, true);
        access_sampler_earn(CHUNK_BYTES);
        readahead_mark(chunk_span(chunk).start);
    }
}

/* The job wants a unit that it has not used since it last came in. Returns that unit. */
static struct unit *enter(const char *address, enum direction *direction)
{
    struct chunk *chunk = chunk_at(address);
    *direction = readahead_observe(address);
    bool is_refault = unit_has_stored_data(unit_at(address));
    if (is_refault)
        thrash_note_refault(unit_at(address), *direction == DIRECTION_SCATTERED);
    if (chunk->present == 0)
        chunk->unit_size = (uint8_t)readahead_unit_size();
    readahead_mark(address);
    struct unit *unit = unit_at(address);
    access_sampler_earn(unit_span(unit).bytes);
    if (is_refault && *direction != DIRECTION_SCATTERED)
        io_read_ahead(unit, *direction != DIRECTION_BACKWARD);
    return unit;
}

static void load(struct unit *unit, bool is_write)
{
    unit_move(unit, UNIT_LOADING);
    bool from_disk = unit_has_stored_data(unit);
    struct frame frame = reclaim_frame(unit_chunk(unit)->unit_size, from_disk);
    if (from_disk)
        stall_begin();
    io_load(unit, &frame);
    if (from_disk)
        stall_end();
    bool is_exchange = from_disk && reclaim_store_is_full();
    unit_map(unit, frame, is_write || !from_disk || is_exchange);
    if (is_exchange)
        reclaim_retry_writes();
    condvar_wake_all(&pager.changed);
}

/* False if the address was accessible already, or is in no block. */
static bool make_accessible(const char *address, bool is_write)
{
    bool waited = false;
    while (unit_is_busy(unit_at(address)) || pager.forking) {
        stall_wait(WAIT_FOREVER);
        waited = true;
    }
    if (!chunk_at(address)->live_pages)
        return false;

    struct unit *unit = unit_at(address);
    enum direction direction;
    if (unit->state != UNIT_ACTIVE && unit->state != UNIT_DEMAND_ZERO)
        note_touch(address, is_write);
    switch (unit->state) {
    case UNIT_ABSENT:
    case UNIT_PREFETCH_QUEUED:
        unit = enter(address, &direction);
        load(unit, is_write);
        if (pager.backend->slow_faults && is_write && !pager.near_map_limit &&
            unit_chunk(unit)->unit_size == UNIT_SIZE_HUGE && direction != DIRECTION_BACKWARD)
            map_following_chunks(unit_chunk(unit));
        return true;
    case UNIT_PREFETCHED:
        enter(address, &direction);
        unit_map(unit, unit_frame(unit), is_write);
        return true;
    case UNIT_DIRTY:
    case UNIT_CLEAN:
        unit_map(unit, unit_frame(unit), is_write || unit->dirty);
        return true;
    default:
        if (unit->dirty || !is_write)
            return waited;
        access_sampler_change(address);
        unit_make_dirty(unit);
        return true;
    }
}

bool fault_serve(char *address, bool is_write, unsigned *version)
{
    char *page = address - (uintptr_t)address % PAGE_BYTES;
    fork_check_seen();
    lock_acquire(&pager.lock);
    bool served = make_accessible(address, is_write);
    struct chunk *chunk = chunk_at(address);
    if (!served && !chunk->live_pages && !chunk->present && !chunk->kernel_owned) {
        /* Vector code reads a little past its blocks, which ordinary allocators let it do. */
        must_map(pager.backend->guard(page));
        chunk->needs_remap = true;
    } else if (!served && !chunk->kernel_owned && pager.backend->fill_hole) {
        pager.backend->fill_hole(page);
    }
    *version = unit_at(address)->version;
    lock_release(&pager.lock);
    return served;
}

/* A length may be far more than a call will use, so a buffer that starts elsewhere is not ours. */
static bool clip_buffer(const void *address, size_t bytes, struct span *range)
{
    return pager_owns(address) && pager_clip(address, bytes, range);
}

static void make_range_accessible(struct span range, bool for_writing)
{
    for (const char *address = range.start; address < range.start + range.bytes;) {
        make_accessible(address, for_writing);
        struct span unit = unit_span(unit_at(address));
        address = unit.start + unit.bytes;
    }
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
    fork_check_seen();
    uint64_t mask = pager_enter();
    EACH_CHUNK (chunk, range)
        add_hold(chunk);
    make_range_accessible(range, for_writing);
    pager_leave(mask);
}

void pager_unhold(const void *address, size_t bytes)
{
    struct span range;
    if (!clip_buffer(address, bytes, &range))
        return;
    uint64_t mask = pager_enter();
    EACH_CHUNK (chunk, range)
        drop_hold(chunk);
    pager_leave(mask);
}

size_t pager_hold_limit(size_t bytes)
{
    if (bytes <= CHUNK_BYTES)
        return bytes;
    uint64_t mask = pager_enter();
    /* A call stays whole while nothing has to make way for it, since splitting can be observed. */
    uint64_t share = resident_limit_bytes() / HOLD_FRACTION;
    uint64_t absent = sub_sat(pager.allocated, bytes_in(UNIT_ACTIVE) + bytes_in(UNIT_DEMAND_ZERO));
    bool whole =
        bytes <= share || (!resident_limit_is_spilling() && reclaim_fits(min_u64(bytes, absent)));
    pager_leave(mask);
    return whole ? bytes
                 : clamp_u64(share / CHUNK_BYTES * CHUNK_BYTES, CHUNK_BYTES, HOLD_STEP_BYTES);
}

void fault_restore_chunk(struct chunk *chunk)
{
    if (!chunk->live_pages)
        return;
    /* What the job has never touched must go on costing nothing. */
    if (!chunk_is_blank(chunk)) {
        make_range_accessible(chunk_span(chunk), true);
    } else if (pager.backend->open) {
        chunk->unit_size = UNIT_SIZE_HUGE;
        unit_open_demand_zero(chunk_units(chunk));
    }
}

void fault_in_chunk(struct chunk *chunk)
{
    add_hold(chunk);
    make_range_accessible(chunk_span(chunk), true);
    drop_hold(chunk);
}

static void make_unevictable(struct chunk *chunk)
{
    if (!chunk->live_pages)
        return;
    fault_in_chunk(chunk);
    /* The job may go on to protect it, after which a promise could not be kept. */
    if (chunk_units(chunk)->state == UNIT_DEMAND_ZERO)
        unit_populate_demand_zero(chunk_units(chunk));
    chunk->unevictable = chunk->live_pages > 0;
}

void pager_make_unevictable(const void *address, size_t bytes)
{
    struct span range;
    if (!clip_buffer(address, bytes, &range))
        return;
    EACH_CHUNK (chunk, range) {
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
    struct unit *unit = chunk_units(chunk);
    if (unit->state == UNIT_DEMAND_ZERO && !chunk_is_held(chunk))
        return SYS(SYS_madvise, chunk_span(chunk).start, CHUNK_BYTES, MADV_DONTNEED) == 0;
    if (chunk->present)
        return false;
    store_release(unit_stored(unit), CHUNK_PIECES);
    chunk->zeroed = true;
    return true;
}

void pager_zero(void *address, size_t bytes)
{
    struct span range;
    if (!clip_buffer(address, bytes, &range))
        return;
    EACH_CHUNK (chunk, range) {
        struct span part = chunk_overlap(chunk, range);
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
