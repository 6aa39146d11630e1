#include "runtime/pager/units.h"

#include <errno.h>

#define TO(state) (1U << UNIT_##state)

static const unsigned successors[UNIT_STATES] = {
    [UNIT_ABSENT] = TO(DEMAND_ZERO) | TO(ACTIVE) | TO(PREFETCH_QUEUED) | TO(LOADING),
    [UNIT_DEMAND_ZERO] = TO(DEMAND_ZERO) | TO(ACTIVE) | TO(DIRTY) | TO(ABSENT),
    [UNIT_ACTIVE] = TO(ACTIVE) | TO(FREE_MAPPED) | TO(DIRTY) | TO(CLEAN) | TO(ABSENT),
    [UNIT_FREE_MAPPED] = TO(ACTIVE) | TO(ABSENT),
    [UNIT_DIRTY] = TO(ACTIVE) | TO(WRITEBACK) | TO(DIRTY) | TO(ABSENT),
    [UNIT_CLEAN] = TO(ACTIVE) | TO(CLEAN) | TO(ABSENT),
    [UNIT_PREFETCHED] = TO(ACTIVE) | TO(PREFETCHED) | TO(ABSENT),
    [UNIT_PREFETCH_QUEUED] = TO(PREFETCH_QUEUED) | TO(LOADING) | TO(ABSENT),
    [UNIT_LOADING] = TO(ACTIVE) | TO(PREFETCHED),
    [UNIT_WRITEBACK] = TO(CLEAN) | TO(DIRTY),
};

static void dequeue(struct unit *unit)
{
    struct queue *queue = &pager.queues[unit->state];
    uint32_t index = (uint32_t)(unit - pager.units);
    if (queue->first == index)
        queue->first = unit->next;
    else
        pager.units[unit->previous].next = unit->next;
    if (queue->last == index)
        queue->last = unit->previous;
    else
        pager.units[unit->next].previous = unit->previous;
    queue->bytes -= unit_span(unit).bytes;
    unit_chunk(unit)->present--;
}

static void enqueue(struct unit *unit)
{
    struct queue *queue = &pager.queues[unit->state];
    uint32_t index = (uint32_t)(unit - pager.units);
    if (queue->bytes == 0)
        queue->first = index;
    else
        pager.units[queue->last].next = index;
    unit->previous = queue->last;
    queue->last = index;
    queue->bytes += unit_span(unit).bytes;
    unit_chunk(unit)->present++;
}

void unit_move(struct unit *unit, enum unit_state state)
{
    DEBUG_CHECK(lock_held(&pager.lock));
    CHECK(successors[unit->state] >> state & 1);
    if (unit->state != UNIT_ABSENT)
        dequeue(unit);
    unit->state = (uint8_t)state;
    if (state != UNIT_ABSENT)
        enqueue(unit);
}

static void forget_stored(struct unit *unit)
{
    store_release(unit_stored(unit), unit_pieces(unit));
}

void unit_map(struct unit *unit, struct frame frame, bool writable)
{
    struct chunk *chunk = unit_chunk(unit);
    DEBUG_CHECK(frame.unit_size == chunk->unit_size && !frame.fresh);
    int error = pager.backend->map(unit_span(unit), frame_address(frame), writable);
    if (error != -ENOSPC) {
        must_map(error);
        frame_vacated(frame);
    }
    /* Small pages leave a page table behind, and that splits a huge frame mapped there later. */
    unit->not_huge = frame.not_huge || (chunk->needs_remap && chunk->unit_size == UNIT_SIZE_HUGE);
    chunk->needs_remap |= frame.not_huge || chunk->unit_size != UNIT_SIZE_HUGE;
    unit->dirty = writable;
    pager.moves++;
    unit->version++;
    if (writable)
        forget_stored(unit);
    unit_move(unit, UNIT_ACTIVE);
}

void unit_make_dirty(struct unit *unit)
{
    DEBUG_CHECK(unit->state == UNIT_ACTIVE || unit->state == UNIT_DIRTY);
    if (unit->dirty)
        return;
    if (unit->state == UNIT_ACTIVE)
        must_map(pager.backend->allow_writes(unit_span(unit)));
    unit->dirty = true;
    unit->version++;
    forget_stored(unit);
}

static bool unmap(struct unit *unit)
{
    struct frame frame = frame_slot(unit_chunk(unit)->unit_size);
    int error = pager.backend->unmap(unit_span(unit), frame_address(frame));
    if (error == -EBUSY) {
        frame.not_huge = true;
        frame_vacated(frame);
        return false;
    }
    must_map(error);
    unit_chunk(unit)->needs_remap |= unit->not_huge;
    unit->slot = frame.slot;
    return true;
}

bool unit_deactivate(struct unit *unit)
{
    DEBUG_CHECK(!chunk_is_held(unit_chunk(unit)));
    if (!unmap(unit)) {
        unit_make_dirty(unit); /* a device may be writing to it */
        return false;
    }
    bool surely_clean = !unit->dirty && pager.backend->sees_every_write;
    unit_move(unit, surely_clean ? UNIT_CLEAN : UNIT_DIRTY);
    return true;
}

size_t units_deactivate_oldest(void)
{
    for (uint64_t passed = 0; passed < bytes_in(UNIT_ACTIVE);) {
        struct unit *unit = oldest(UNIT_ACTIVE);
        if (!chunk_is_held(unit_chunk(unit)) && unit_deactivate(unit))
            return unit_span(unit).bytes;
        passed += unit_span(unit).bytes;
        unit_move(unit, UNIT_ACTIVE);
    }
    return 0;
}

void unit_evict(struct unit *unit)
{
    CHECK(!unit->dirty && (unit->state == UNIT_CLEAN || unit->state == UNIT_PREFETCHED));
    if (unit->state == UNIT_CLEAN)
        unit->evicted_at = (uint32_t)(sys_now() / SECOND) + 1;
    unit_chunk(unit)->zeroed = true;
    frame_recycle(unit_frame(unit));
    unit_move(unit, UNIT_ABSENT);
}

static void reset_chunk(struct chunk *chunk)
{
    must_map(pager.backend->reset(chunk_span(chunk), AREA_BLOCKS));
    chunk->needs_remap = false;
}

void unit_destroy_free_mapped(struct unit *unit)
{
    DEBUG_CHECK(unit->state == UNIT_FREE_MAPPED);
    reset_chunk(unit_chunk(unit));
    pager.framed -= CHUNK_BYTES;
    unit_move(unit, UNIT_ABSENT);
}

void unit_pool_free_mapped(struct unit *unit)
{
    DEBUG_CHECK(unit->state == UNIT_FREE_MAPPED);
    if (!unmap(unit)) {
        unit_destroy_free_mapped(unit);
        return;
    }
    frame_recycle(unit_frame(unit));
    unit_move(unit, UNIT_ABSENT);
}

uint64_t units_free_bytes(void)
{
    return frames_pooled() + bytes_in(UNIT_FREE_MAPPED);
}

void unit_open_demand_zero(struct unit *unit)
{
    must_map(pager.backend->open(unit_span(unit)));
    unit->dirty = true;
    unit->not_huge = false;
    unit->version++;
    unit_move(unit, UNIT_DEMAND_ZERO);
}

enum touch unit_demand_zero_touched(const struct unit *unit)
{
    static unsigned char resident[CHUNK_PAGES];
    if (SYS(SYS_mincore, unit_span(unit).start, CHUNK_BYTES, resident) != 0)
        return TOUCHED_PARTLY;
    size_t count = 0;
    for (size_t page = 0; page < CHUNK_PAGES; page++)
        count += resident[page] & 1;
    return count == 0 ? TOUCHED_NOWHERE : count < CHUNK_PAGES ? TOUCHED_PARTLY : TOUCHED_EVERYWHERE;
}

void unit_populate_demand_zero(struct unit *unit)
{
    if (!unit->not_huge) /* or it would copy what a fork has shared */
        sys_populate(unit_span(unit).start, CHUNK_BYTES);
    pager.framed += CHUNK_BYTES;
    unit_move(unit, UNIT_ACTIVE);
}

/* Pages in swap are not resident either, so only reading can prove that a frame is empty. */
void unit_close_demand_zero(struct unit *unit)
{
    CHECK(unmap(unit));
    pager.framed += CHUNK_BYTES;
    struct frame frame = unit_frame(unit);
    if (store_matches(unit_stored(unit), CHUNK_PIECES, frame_address(frame))) {
        unit_chunk(unit)->zeroed = true;
        frame_destroy(frame);
        unit_move(unit, UNIT_ABSENT);
    } else {
        frame_populate(frame);
        unit_move(unit, UNIT_DIRTY);
    }
}

static bool is_inactive(const struct unit *unit)
{
    return unit->state == UNIT_DIRTY || unit->state == UNIT_CLEAN || unit->state == UNIT_PREFETCHED;
}

static bool becomes_free_mapped(struct chunk *chunk)
{
    struct unit *unit = chunk_units(chunk);
    if (chunk->unit_size != UNIT_SIZE_HUGE || chunk->needs_remap || chunk->unevictable ||
        unit->not_huge || pager.disabled)
        return false;
    if (unit->state == UNIT_DEMAND_ZERO && unit_demand_zero_touched(unit) == TOUCHED_EVERYWHERE)
        unit_populate_demand_zero(unit);
    if (unit->state != UNIT_ACTIVE)
        return false;
    unit_make_dirty(unit);
    unit_move(unit, UNIT_FREE_MAPPED);
    return true;
}

void chunk_free(struct chunk *chunk)
{
    if (!becomes_free_mapped(chunk)) {
        bool needs_reset = chunk->needs_remap || chunk->unevictable;
        EACH_UNIT (unit, chunk) {
            if (unit->state == UNIT_ACTIVE)
                pager.framed -= unit_span(unit).bytes;
            else if (is_inactive(unit))
                frame_recycle(unit_frame(unit));
            if (unit->state == UNIT_ACTIVE && unit->not_huge)
                budget_note_unshared(unit_span(unit).bytes);
            needs_reset |= unit->state == UNIT_ACTIVE || unit->state == UNIT_DEMAND_ZERO;
            if (unit->state != UNIT_ABSENT)
                unit_move(unit, UNIT_ABSENT);
        }
        store_release(unit_stored(chunk_units(chunk)), CHUNK_PIECES);
        if (needs_reset)
            reset_chunk(chunk);
    }
    EACH_UNIT (unit, chunk) {
        if (unit->evicted_at || unit->entered) /* leaves an untouched table untouched */
            unit->evicted_at = unit->entered = 0;
    }
    chunk->unit_size = UNIT_SIZE_HUGE;
    chunk->unevictable = false;
}

void chunk_abandon(struct chunk *chunk)
{
    EACH_UNIT (unit, chunk) {
        CHECK(unit->dirty && (unit->state == UNIT_ACTIVE || unit->state == UNIT_DEMAND_ZERO));
        if (unit->state == UNIT_ACTIVE)
            pager.framed -= unit_span(unit).bytes;
        unit_move(unit, UNIT_ABSENT);
    }
}

#ifdef NDEBUG
void units_check(void)
{
}
#else
static void check_unit(const struct unit *unit, enum unit_state state)
{
    const struct chunk *chunk = unit_chunk(unit);
    CHECK(unit->state == state && unit == unit_at(unit_span(unit).start));
    CHECK(!chunk->kernel_owned && chunk->present > 0 &&
          (chunk->live_pages == 0) == (state == UNIT_FREE_MAPPED));
    if (state == UNIT_CLEAN || state == UNIT_PREFETCHED)
        CHECK(!unit->dirty);
    if (state == UNIT_FREE_MAPPED || state == UNIT_DEMAND_ZERO)
        CHECK(unit->dirty && chunk->unit_size == UNIT_SIZE_HUGE);
    if (unit->dirty && state != UNIT_PREFETCH_QUEUED && !unit_is_busy(unit))
        CHECK(!unit_has_stored_data(unit));
}

void units_check(void)
{
    CHECK(lock_held(&pager.lock));
    uint64_t framed = frames_pooled() + pager.filling;
    for (enum unit_state state = UNIT_ABSENT + 1; state < UNIT_STATES; state++) {
        uint64_t bytes = 0;
        EACH_IN_STATE (unit, state) {
            check_unit(unit, state);
            bytes += unit_span(unit).bytes;
        }
        CHECK(bytes == bytes_in(state));
        if (state != UNIT_DEMAND_ZERO && state != UNIT_PREFETCH_QUEUED && state != UNIT_LOADING)
            framed += bytes;
    }
    CHECK(framed == pager.framed);
}
#endif
