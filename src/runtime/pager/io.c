#include "runtime/pager/io.h"

#include "runtime/pager/blocks.h"
#include "runtime/pager/policy/access_sampler.h"
#include "runtime/pager/policy/lookahead.h"
#include "runtime/pager/policy/readahead.h"
#include "runtime/pager/reclaim.h"
#include "runtime/pager/resident_limit.h"
#include "runtime/pager/trace.h"

#include <string.h>

enum { READ_ATTEMPTS = 3 };

#define PACKED_REACH_BYTES (2 * CHUNK_BYTES)

static void read_or_stop(const struct stored *pieces, size_t count, char *data)
{
    int error = 0;
    for (int attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
        error = store_read(pieces, count, data);
        if (!error)
            return;
    }
    stop_job(STOP_READ_FAILED, (uint64_t)-error);
}

void io_load(struct unit *unit, struct frame *frame)
{
    const struct stored *pieces = unit_stored(unit);
    size_t count = unit_pieces(unit);
    bool has_data = unit_has_stored_data(unit);
    if (!has_data && !frame->fresh && !unit_chunk(unit)->zeroed)
        return; /* malloc promises no contents, which is what makes recycling fast */

    if (pager.backend->about_to_block)
        pager.backend->about_to_block();
    if (has_data)
        trace_note(TRACE_READ, 0, count * PIECE_BYTES, 0);
    pager.filling += count * PIECE_BYTES;
    lock_release(&pager.lock);
    if (frame->fresh)
        frame_populate(*frame);
    if (has_data)
        read_or_stop(pieces, count, frame_address(*frame));
    else if (!frame->fresh)
        memset(frame_address(*frame), 0, count * PIECE_BYTES);
    lock_acquire(&pager.lock);
    pager.filling -= count * PIECE_BYTES;
    frame_filled(frame);
}

static bool starts_whole_chunk_block(const char *address)
{
    return !block_is_packed(address) && piece_at(address)->block_pages;
}

void io_read_ahead(const struct unit *unit, bool forward)
{
    struct span span = unit_span(unit);
    /* A sample picked from a data set also runs into the next unit, but no further. */
    uint64_t earned = span.bytes == CHUNK_BYTES ? 2 * unit->run : sub_sat(unit->run, 1);
    uint64_t reach = min_u64(readahead_depth(span.bytes), earned) * span.bytes;
    bool wanted = false;
    while (reach > 0 && pager.has_threads) {
        char *boundary = forward ? span.start + span.bytes : span.start;
        char *address = forward ? boundary : boundary - 1;
        if (!pager_owns(address) || !chunk_at(address)->live_pages ||
            starts_whole_chunk_block(boundary))
            break;
        /* The job may go on into the next packed block, but that is no more than a guess. */
        if (block_is_packed(address))
            reach = min_u64(reach, PACKED_REACH_BYTES);
        struct chunk *chunk = chunk_at(address);
        if (chunk->present == 0)
            chunk->unit_size = (uint8_t)readahead_unit_size();
        struct unit *next = unit_at(address);
        span = unit_span(next);
        reach = sub_sat(reach, span.bytes);
        if (next->state == UNIT_ABSENT && unit_has_stored_data(next)) {
            unit_move(next, UNIT_PREFETCH_QUEUED);
            wanted = true;
        }
    }
    if (wanted)
        workers_wake(&pager.workers);
}

static bool fetch_next(void)
{
    /* Guesses must not pile up. */
    while (bytes_in(UNIT_PREFETCHED) > resident_limit_bytes() / 3 &&
           !lookahead_is_due(oldest(UNIT_PREFETCHED))) {
        lookahead_note_waste(oldest(UNIT_PREFETCHED));
        unit_evict(oldest(UNIT_PREFETCHED));
    }
    while (bytes_in(UNIT_PREFETCH_QUEUED) > resident_limit_bytes() / 3 &&
           !lookahead_is_due(oldest(UNIT_PREFETCH_QUEUED)))
        unit_move(oldest(UNIT_PREFETCH_QUEUED), UNIT_ABSENT);

    struct unit *unit = oldest(UNIT_PREFETCH_QUEUED);
    struct frame frame;
    if (!unit || !reclaim_prefetch_frame(unit, &frame))
        return false;
    lookahead_note_fetch(unit);
    unit_move(unit, UNIT_LOADING);
    if (bytes_in(UNIT_PREFETCH_QUEUED))
        workers_wake(&pager.workers);
    io_load(unit, &frame);
    unit->slot = frame.slot;
    unit->dirty = unit->not_huge = false;
    readahead_mark_prefetched(unit);
    unit_move(unit, UNIT_PREFETCHED);
    return true;
}

static bool write_next(void *scratch)
{
    struct unit *unit = reclaim_next_write();
    if (!unit)
        return false;
    struct stored *pieces = unit_stored(unit);
    size_t count = unit_pieces(unit);
    const char *data = frame_address(unit_frame(unit));
    bool known_dirty = unit->dirty;
    unit_move(unit, UNIT_WRITEBACK);
    if (known_dirty)
        trace_note(TRACE_WRITE, 0, count * PIECE_BYTES, 0);
    workers_wake(&pager.workers);
    lock_release(&pager.lock);

    int error = 0;
    if (known_dirty || !store_matches(pieces, count, data)) {
        store_release(pieces, count);
        error = store_write(pieces, count, data, scratch);
    }
    if (store_holds_data(pieces, count))
        POST_NOTICE(NOTICE_SPILLING, 0);

    lock_acquire(&pager.lock);
    unit->dirty = error != 0;
    unit_move(unit, error ? UNIT_DIRTY : UNIT_CLEAN);
    reclaim_write_ended(error);
    return true;
}

bool io_work(struct workers *workers, void *scratch)
{
    (void)workers;
    lock_acquire(&pager.lock);
    if (!pager.forking) {
        access_sampler_deactivate_left_behind();
        lookahead_refresh();
    }
    /* A fork waits for the loads under way, and those may be waiting for a write. */
    bool worked = pager.forking ? bytes_in(UNIT_LOADING) && write_next(scratch)
                                : fetch_next() || write_next(scratch);
    lock_release(&pager.lock);
    if (worked)
        condvar_wake_all(&pager.changed);
    return worked;
}
