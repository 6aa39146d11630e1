/*
 * There are no access bits to read, so age stands in for them. The oldest ACTIVE units are parked,
 * and one that is still in use comes back through a cheap fault. What stays parked is written, and
 * its frame is the next to be taken. Where there is a forecast, schedule.c knows better.
 */
#include "runtime/pager/reclaim.h"

#include "runtime/pager/policy/eviction.h"
#include "runtime/pager/policy/lookahead.h"
#include "runtime/pager/policy/readahead.h"
#include "runtime/pager/resident_limit.h"
#include "runtime/pager/stall.h"

/* As fractions of the allowance. */
enum {
    READY_FRACTION = 3,  /* kept free or clean, so that a burst of allocation need not wait */
    GRACE_FRACTION = 16, /* parked and not yet written, so that what is in use can come back */
};

#define WRITE_RETRY_PAUSE (200 * MILLISECOND)
#define WRITE_PATIENCE SECOND

static struct {
    /* Evictions earn the right to park ahead of need, so a job at rest stays put. */
    uint64_t credit;
    unsigned starving; /* threads that wait for a write */
    int write_error;
    uint64_t first_failed_at, last_failed_at, retry_at;
} reclaim;

void reclaim_account_demand_zero(void)
{
    if (!bytes_in(UNIT_DEMAND_ZERO))
        return;
    for (uint64_t count = bytes_in(UNIT_DEMAND_ZERO) / CHUNK_BYTES; count > 0; count--) {
        struct unit *unit = oldest(UNIT_DEMAND_ZERO);
        if (chunk_is_held(unit_chunk(unit)) || unit_demand_zero_touched(unit) != TOUCHED_NOWHERE)
            unit_populate_demand_zero(unit);
        else
            unit_move(unit, UNIT_DEMAND_ZERO);
    }
    resident_limit_measure();
}

static bool shrink_demand_zero(void)
{
    if (!bytes_in(UNIT_DEMAND_ZERO))
        return false;
    reclaim_account_demand_zero();
    if (resident_limit_room() < CHUNK_BYTES) {
        while (bytes_in(UNIT_DEMAND_ZERO))
            unit_close_demand_zero(oldest(UNIT_DEMAND_ZERO));
        resident_limit_measure();
    }
    return true;
}

static uint64_t idle_bytes(void)
{
    return sub_sat(resident_limit_bytes() + units_free_bytes(), resident_limit_used());
}

bool reclaim_fits(uint64_t bytes)
{
    if (resident_limit_is_stale())
        resident_limit_measure();
    if (bytes > idle_bytes() && bytes <= idle_bytes() + bytes_in(UNIT_DEMAND_ZERO))
        reclaim_account_demand_zero();
    return bytes <= idle_bytes();
}

static bool destroy_free_frame(void)
{
    if (frames_shrink_pool())
        return true;
    if (!bytes_in(UNIT_FREE_MAPPED))
        return false;
    unit_destroy_free_mapped(oldest(UNIT_FREE_MAPPED));
    return true;
}

void reclaim_free_frames(uint64_t bytes)
{
    for (uint64_t goal = sub_sat(pager.framed, bytes); pager.framed > goal && destroy_free_frame();)
        continue;
}

static uint64_t ready_target(void)
{
    return resident_limit_bytes() / READY_FRACTION;
}

/* In frames that can be given up without another write. */
static uint64_t yielding_bytes(void)
{
    return units_free_bytes() + bytes_in(UNIT_CLEAN) + bytes_in(UNIT_WRITEBACK);
}

static uint64_t ready_bytes(void)
{
    return sub_sat(resident_limit_bytes() + yielding_bytes(), resident_limit_used());
}

static bool is_unprepared(void)
{
    return lookahead_horizon() ? eviction_wants_write(DISTANCE_UNKNOWN, ready_bytes())
                               : ready_bytes() < ready_target();
}

static void note_pressure(uint64_t bytes)
{
    resident_limit_note_spilling(reclaim.starving);
    reclaim.credit = min_u64(reclaim.credit + 2 * bytes, ready_target());
}

static bool deactivate_oldest(void)
{
    size_t bytes = units_deactivate_oldest();
    reclaim.credit = sub_sat(reclaim.credit, bytes);
    return bytes > 0;
}

static bool evict_oldest(enum unit_state state)
{
    struct unit *unit = oldest(state);
    if (!unit)
        return false;
    note_pressure(unit_span(unit).bytes);
    if (state == UNIT_PREFETCHED)
        lookahead_note_waste(unit);
    unit_evict(unit);
    if (is_unprepared())
        workers_wake(&pager.workers);
    return true;
}

static enum unit_state coldest_state(void)
{
    const struct unit *fetched = oldest(UNIT_PREFETCHED);
    return fetched && !lookahead_is_due(fetched) && readahead_was_wrong_about(fetched)
               ? UNIT_PREFETCHED
               : UNIT_CLEAN;
}

static bool evict_coldest(void)
{
    return evict_oldest(coldest_state());
}

bool reclaim_idle_frame(enum unit_size unit_size, struct frame *frame)
{
    if (frame_from_pool(unit_size, frame))
        return true;
    if (unit_size != UNIT_SIZE_HUGE || !bytes_in(UNIT_FREE_MAPPED))
        return false;
    unit_pool_free_mapped(
        newest(UNIT_FREE_MAPPED)); /* the likeliest to be in the processor's cache */
    return frame_from_pool(unit_size, frame);
}

/* One that can be had without waiting and without undoing read-ahead. */
static bool cheap_frame(enum unit_size unit_size, struct frame *frame)
{
    do {
        if (!resident_limit_is_exceeded() && reclaim_idle_frame(unit_size, frame))
            return true;
        if (resident_limit_is_stale())
            resident_limit_measure();
        if (resident_limit_room() >= unit_size_bytes(unit_size)) {
            *frame = frame_create(unit_size);
            return true;
        }
    } while (destroy_free_frame() || shrink_demand_zero() || evict_coldest());
    return false;
}

bool reclaim_prefetch_frame(const struct unit *wanted, struct frame *frame)
{
    uint64_t wrong =
        coldest_state() == UNIT_PREFETCHED ? unit_span(oldest(UNIT_PREFETCHED)).bytes : 0;
    return eviction_allows_read(wanted, idle_bytes() + wrong) &&
           cheap_frame(unit_chunk(wanted)->unit_size, frame);
}

bool reclaim_store_is_full(void)
{
    return reclaim.write_error != 0 && ready_bytes() < ready_target();
}

static void wait_for_writes(void)
{
    if (reclaim.write_error && reclaim.last_failed_at - reclaim.first_failed_at > WRITE_PATIENCE)
        stop_job(STOP_WRITE_FAILED, (uint64_t)-reclaim.write_error);
    reclaim.starving++;
    note_pressure(0);
    workers_wake(&pager.workers);
    stall_wait(WRITE_RETRY_PAUSE);
    reclaim.starving--;
}

/* What is in RAM need not be on a full disk as well. */
static bool give_up_a_copy(enum unit_state state)
{
    EACH_IN_STATE (unit, state) {
        if (!unit->dirty && unit_has_stored_data(unit)) {
            unit_make_dirty(unit);
            reclaim_retry_writes();
            return true;
        }
    }
    return false;
}

/* One step toward a free frame, when none is cheap. False if nothing can be given up. */
static bool make_way(void)
{
    if (!pager.has_threads)
        return false;
    if (!bytes_in(UNIT_DIRTY) && !bytes_in(UNIT_WRITEBACK) && deactivate_oldest())
        return true;
    if (reclaim.write_error && (evict_oldest(UNIT_PREFETCHED) || give_up_a_copy(UNIT_ACTIVE) ||
                                give_up_a_copy(UNIT_DIRTY)))
        return true;
    if (bytes_in(UNIT_DIRTY) || bytes_in(UNIT_WRITEBACK)) {
        wait_for_writes();
        return true;
    }
    return evict_oldest(UNIT_PREFETCHED);
}

void reclaim_retry_writes(void)
{
    reclaim.retry_at = 0;
    workers_wake(&pager.workers);
}

struct frame reclaim_frame(enum unit_size unit_size, bool for_stored_data)
{
    struct frame frame;
    while (!cheap_frame(unit_size, &frame)) {
        if (for_stored_data && reclaim.write_error &&
            resident_limit_used() + unit_size_bytes(unit_size) <=
                resident_limit_bytes() + EXCHANGE_ROOM_BYTES)
            return frame_create(unit_size);
        if (make_way())
            continue;
        if (!pager.filling) {
            /* All that is resident is held or pinned. Going over is better than hanging. */
            return frame_create(unit_size);
        }
        stall_wait(WAIT_FOREVER);
    }
    return frame;
}

void reclaim_shed(bool wait)
{
    while (resident_limit_is_exceeded()) {
        if (destroy_free_frame() || shrink_demand_zero() || evict_coldest())
            continue;
        if (!wait) {
            workers_wake(&pager.workers);
            return;
        }
        if (!make_way())
            return;
    }
}

void reclaim_everything(void)
{
    /* Bounded, as other threads may be bringing memory back in. */
    for (uint64_t goal = pager.framed; goal > 0 && !reclaim.write_error;) {
        uint64_t before = pager.framed;
        if (destroy_free_frame())
            goal = sub_sat(goal, before - pager.framed);
        else if (!evict_oldest(UNIT_CLEAN) && !make_way())
            return;
    }
}

struct unit *reclaim_next_write(void)
{
    if (reclaim.write_error && sys_now() < reclaim.retry_at)
        return NULL;
    uint64_t grace = resident_limit_bytes() / GRACE_FRACTION;
    for (;;) {
        uint64_t coming = yielding_bytes() + bytes_in(UNIT_DEMAND_ZERO);
        bool urgent = (reclaim.starving && !bytes_in(UNIT_CLEAN)) ||
                      resident_limit_used() > resident_limit_bytes() + coming;
        struct unit *foreseen = lookahead_horizon() ? eviction_next_write(ready_bytes()) : NULL;
        if (foreseen || (!urgent && (lookahead_horizon() || !is_unprepared())))
            return foreseen;
        /* Parking may have copied a shared frame, so those must not pile up. */
        if (bytes_in(UNIT_DIRTY) > grace || (bytes_in(UNIT_DIRTY) && newest(UNIT_DIRTY)->not_huge))
            return oldest(UNIT_DIRTY);
        if (!urgent && reclaim.credit == 0)
            return NULL;
        if (!deactivate_oldest())
            return urgent ? oldest(UNIT_DIRTY) : NULL;
        if (reclaim.starving && bytes_in(UNIT_CLEAN))
            condvar_wake_all(&pager.changed);
    }
}

void reclaim_write_ended(int error)
{
    if (error) {
        reclaim.last_failed_at = sys_now();
        reclaim.retry_at = reclaim.last_failed_at + WRITE_RETRY_PAUSE;
        if (!reclaim.write_error || !reclaim.starving)
            reclaim.first_failed_at = reclaim.last_failed_at;
    }
    reclaim.write_error = error;
    if (!error && resident_limit_is_exceeded())
        reclaim_shed(false);
}

void reclaim_after_fork_in_child(void)
{
    reclaim.starving = 0;
    reclaim.credit = 0;
    reclaim.write_error = 0;
}
