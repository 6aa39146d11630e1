#include "runtime/pager/monitor.h"

#include "runtime/pager/policy/thrash.h"
#include "runtime/pager/process_maps.h"
#include "runtime/pager/reclaim.h"
#include "runtime/pager/resident_limit.h"

#define BUSY_TICK (4 * MILLISECOND)
#define IDLE_TICK (100 * MILLISECOND)
#define GROWTH_PER_MILLISECOND (8 * MIB)
#define LULL (500 * MILLISECOND)
#define LULL_ROOM_BYTES (128 * MIB)
#define HOUSEKEEPING_INTERVAL SECOND

/* Longer than a training step, so that frames stay for the next one. */
#define IDLE_FRAMES_STAY (120 * SECOND)

/* Frames that have been free for a whole period go back to the kernel. */
static void return_idle_frames(uint64_t now)
{
    static uint64_t period_began, min_idle;
    min_idle = min_u64(min_idle, units_free_bytes());
    if (now - period_began < IDLE_FRAMES_STAY)
        return;
    reclaim_free_frames(min_idle);
    spill_space_trim();
    period_began = now;
    min_idle = UINT64_MAX;
}

/*
 * Code is paged in without notice and faster than we can answer, as when a library is loaded or
 * the job exits. So in a lull, free frames do not sit at the edge of the budget.
 */
static void back_off_in_a_lull(uint64_t now)
{
    static uint64_t moves, moved_at;
    if (moves != pager.moves) {
        moves = pager.moves;
        moved_at = now;
    } else if (now - moved_at > LULL) {
        reclaim_free_frames(sub_sat(LULL_ROOM_BYTES, resident_limit_room()));
    }
}

static void *run_monitor(void *unused)
{
    (void)unused;
    uint64_t housekept_at = 0;
    bool trimmed_code = false;
    for (;;) {
        uint64_t now = sys_now();
        bool housekeeping = now - housekept_at > HOUSEKEEPING_INTERVAL;
        lock_acquire(&pager.lock);
        if (resident_limit_is_stale())
            resident_limit_measure();
        reclaim_shed(false);
        thrash_watch();
        return_idle_frames(now);
        back_off_in_a_lull(now);
        if (reclaim_store_is_full())
            spill_space_trim();
        if (housekeeping)
            units_check();
        bool spilling = resident_limit_is_spilling();
        uint64_t pause = resident_limit_room() / GROWTH_PER_MILLISECOND * MILLISECOND;
        lock_release(&pager.lock);

        if (spilling && !trimmed_code)
            process_maps_drop_cold_code();
        trimmed_code |= spilling;
        process_maps_watch_count();
        process_maps_watch_devices();
        if (housekeeping) {
            budget_reap_without_launcher();
            housekept_at = now;
        }
        sys_sleep(clamp_u64(pause, BUSY_TICK, IDLE_TICK));
    }
    return NULL;
}

void monitor_start_threads(void)
{
    int error = workers_start(&pager.workers);
    if (!error)
        error = sys_start_thread("overspill-watch", run_monitor, NULL);
    if (error)
        stop_job(STOP_NO_THREADS, (uint64_t)-error);
}

void monitor_start_once(void)
{
    uint64_t mask = sys_block_signals();
    lock_acquire(&pager.start_lock);
    if (!pager.has_threads) {
        monitor_start_threads();
        lock_acquire(&pager.lock);
        pager.has_threads = true;
        lock_release(&pager.lock);
    }
    lock_release(&pager.start_lock);
    sys_set_signal_mask(mask);
}
