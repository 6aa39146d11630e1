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

void reclaim_settle_promises(void)
{
    if (!bytes_in(UNIT_PROMISED))
        return;
    for (uint64_t count = bytes_in(UNIT_PROMISED) / CHUNK_BYTES; count > 0; count--) {
        struct unit *unit = oldest(UNIT_PROMISED);
        if (chunk_is_held(unit_chunk(unit)) || unit_promise_touched(unit) != TOUCHED_NOWHERE)
            unit_keep_promise(unit);
        else
            unit_move(unit, UNIT_PROMISED);
    }
    allowance_measure();
}

static bool settle_all_promises(void)
{
    if (!bytes_in(UNIT_PROMISED))
        return false;
    reclaim_settle_promises();
    if (allowance_room() < CHUNK_BYTES) {
        while (bytes_in(UNIT_PROMISED))
            unit_withdraw_promise(oldest(UNIT_PROMISED));
        allowance_measure();
    }
    return true;
}

static uint64_t idle_bytes(void)
{
    return minus(allowance_bytes() + units_free_bytes(), allowance_used());
}

bool reclaim_fits(uint64_t bytes)
{
    if (allowance_is_stale())
        allowance_measure();
    if (bytes > idle_bytes() && bytes <= idle_bytes() + bytes_in(UNIT_PROMISED))
        reclaim_settle_promises();
    return bytes <= idle_bytes();
}

static bool destroy_free_frame(void)
{
    if (frames_shrink_pool())
        return true;
    if (!bytes_in(UNIT_SPARE))
        return false;
    unit_destroy_spare(oldest(UNIT_SPARE));
    return true;
}

void reclaim_free_frames(uint64_t bytes)
{
    for (uint64_t goal = minus(pager.framed, bytes); pager.framed > goal && destroy_free_frame();)
        continue;
}

static uint64_t ready_target(void)
{
    return allowance_bytes() / READY_FRACTION;
}

/* In frames that can be given up without another write. */
static uint64_t yielding_bytes(void)
{
    return units_free_bytes() + bytes_in(UNIT_CLEAN) + bytes_in(UNIT_WRITING);
}

static uint64_t ready_bytes(void)
{
    return minus(allowance_bytes() + yielding_bytes(), allowance_used());
}

static bool is_unprepared(void)
{
    return foresight_horizon() ? schedule_wants_write(DISTANCE_UNKNOWN, ready_bytes())
                               : ready_bytes() < ready_target();
}

static void note_pressure(uint64_t bytes)
{
    allowance_note_spilling(reclaim.starving);
    reclaim.credit = min_u64(reclaim.credit + 2 * bytes, ready_target());
}

static bool park_oldest(void)
{
    size_t bytes = units_park_oldest();
    reclaim.credit = minus(reclaim.credit, bytes);
    return bytes > 0;
}

static bool evict_oldest(enum unit_state state)
{
    struct unit *unit = oldest(state);
    if (!unit)
        return false;
    note_pressure(unit_span(unit).bytes);
    if (state == UNIT_FETCHED)
        foresight_note_waste(unit);
    unit_evict(unit);
    if (is_unprepared())
        workers_wake(&pager.workers);
    return true;
}

static enum unit_state coldest_state(void)
{
    const struct unit *fetched = oldest(UNIT_FETCHED);
    return fetched && !foresight_is_due(fetched) && pattern_was_wrong_about(fetched) ? UNIT_FETCHED
                                                                                     : UNIT_CLEAN;
}

static bool evict_coldest(void)
{
    return evict_oldest(coldest_state());
}

bool reclaim_idle_frame(enum grain grain, struct frame *frame)
{
    if (frame_from_pool(grain, frame))
        return true;
    if (grain != GRAIN_HUGE || !bytes_in(UNIT_SPARE))
        return false;
    unit_pool_spare(newest(UNIT_SPARE)); /* the likeliest to be in the processor's cache */
    return frame_from_pool(grain, frame);
}

/* One that can be had without waiting and without undoing read-ahead. */
static bool cheap_frame(enum grain grain, struct frame *frame)
{
    do {
        if (!allowance_is_exceeded() && reclaim_idle_frame(grain, frame))
            return true;
        if (allowance_is_stale())
            allowance_measure();
        if (allowance_room() >= grain_bytes(grain)) {
            *frame = frame_create(grain);
            return true;
        }
    } while (destroy_free_frame() || settle_all_promises() || evict_coldest());
    return false;
}

bool reclaim_spare_frame(const struct unit *wanted, struct frame *frame)
{
    uint64_t wrong = coldest_state() == UNIT_FETCHED ? unit_span(oldest(UNIT_FETCHED)).bytes : 0;
    return schedule_allows_read(wanted, idle_bytes() + wrong) &&
           cheap_frame(unit_chunk(wanted)->grain, frame);
}

bool reclaim_store_is_full(void)
{
    return reclaim.write_error != 0 && ready_bytes() < ready_target();
}

static void wait_for_writes(void)
{
    if (reclaim.write_error && reclaim.last_failed_at - reclaim.first_failed_at > WRITE_PATIENCE)
        record_stop(STOP_WRITE_FAILED, (uint64_t)-reclaim.write_error);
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
    if (!bytes_in(UNIT_DIRTY) && !bytes_in(UNIT_WRITING) && park_oldest())
        return true;
    if (reclaim.write_error &&
        (evict_oldest(UNIT_FETCHED) || give_up_a_copy(UNIT_ACTIVE) || give_up_a_copy(UNIT_DIRTY)))
        return true;
    if (bytes_in(UNIT_DIRTY) || bytes_in(UNIT_WRITING)) {
        wait_for_writes();
        return true;
    }
    return evict_oldest(UNIT_FETCHED);
}

void reclaim_retry_writes(void)
{
    reclaim.retry_at = 0;
    workers_wake(&pager.workers);
}

struct frame reclaim_frame(enum grain grain, bool for_stored_data)
{
    struct frame frame;
    while (!cheap_frame(grain, &frame)) {
        if (for_stored_data && reclaim.write_error &&
            allowance_used() + grain_bytes(grain) <= allowance_bytes() + TRADING_ROOM_BYTES)
            return frame_create(grain);
        if (make_way())
            continue;
        if (!pager.filling) {
            /* All that is resident is held or pinned. Going over is better than hanging. */
            return frame_create(grain);
        }
        stall_wait(EVENT_FOREVER);
    }
    return frame;
}

void reclaim_shed(bool wait)
{
    while (allowance_is_exceeded()) {
        if (destroy_free_frame() || settle_all_promises() || evict_coldest())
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
            goal = minus(goal, before - pager.framed);
        else if (!evict_oldest(UNIT_CLEAN) && !make_way())
            return;
    }
}

struct unit *reclaim_next_write(void)
{
    if (reclaim.write_error && sys_now() < reclaim.retry_at)
        return NULL;
    uint64_t grace = allowance_bytes() / GRACE_FRACTION;
    for (;;) {
        uint64_t coming = yielding_bytes() + bytes_in(UNIT_PROMISED);
        bool urgent = (reclaim.starving && !bytes_in(UNIT_CLEAN)) ||
                      allowance_used() > allowance_bytes() + coming;
        struct unit *foreseen = foresight_horizon() ? schedule_next_write(ready_bytes()) : NULL;
        if (foreseen || (!urgent && (foresight_horizon() || !is_unprepared())))
            return foreseen;
        /* Parking may have copied a shared frame, so those must not pile up. */
        if (bytes_in(UNIT_DIRTY) > grace || (bytes_in(UNIT_DIRTY) && newest(UNIT_DIRTY)->degraded))
            return oldest(UNIT_DIRTY);
        if (!urgent && reclaim.credit == 0)
            return NULL;
        if (!park_oldest())
            return urgent ? oldest(UNIT_DIRTY) : NULL;
        if (reclaim.starving && bytes_in(UNIT_CLEAN))
            event_wake_all(&pager.changed);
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
    if (!error && allowance_is_exceeded())
        reclaim_shed(false);
}

void reclaim_after_fork_in_child(void)
{
    reclaim.starving = 0;
    reclaim.credit = 0;
    reclaim.write_error = 0;
}
