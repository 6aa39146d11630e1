#include "runtime/pager/monitor.h"

#include "runtime/pager/process_maps.h"
#include "runtime/pager/reclaim.h"
#include "runtime/pager/resident_limit.h"
#include "runtime/pager/stall.h"

#define HOUSEKEEPING_INTERVAL SECOND

/* Frames that have been free for a whole period go back to the kernel. */
static void return_idle_frames(uint64_t now)
{
    static uint64_t period_began, min_idle;
    min_idle = min_u64(min_idle, free_frame_bytes(table));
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
    } else if (now - moved_at > LULL_AFTER) {
        reclaim_free_frames(sub_sat(LULL_ROOM_BYTES, limit_room(policy)));
    }
}

static void check_for_thrashing(uint64_t now)
{
    struct thrash_verdict verdict = thrash_judge(&policy->thrash, table, stall_total(), now);
    if (verdict.level == THRASH_STOP && !job->settings.keep_going)
        stop_job(STOP_THRASHING, budget_ram_for(verdict.working_set));
    if (verdict.level >= THRASH_WARN)
        POST_NOTICE(NOTICE_THRASHING, budget_ram_for(verdict.working_set), verdict.waiting_percent);
    else if (verdict.level == THRASH_DISK_BOUND)
        POST_NOTICE(NOTICE_DISK_BOUND, budget_ram_for(table->allocated), verdict.waiting_percent);
}

static void *run_monitor(void *unused)
{
    (void)unused;
    uint64_t housekept_at = 0;
    bool trimmed_code = false;
    for (;;) {
        uint64_t now = sys_now();
        bool housekeeping = now - housekept_at > HOUSEKEEPING_INTERVAL;
        pager_lock();
        if (resident_limit_is_stale())
            resident_limit_measure();
        reclaim_shed(false);
        check_for_thrashing(sys_now());
        return_idle_frames(now);
        back_off_in_a_lull(now);
        if (reclaim_store_is_full())
            spill_space_trim();
        if (housekeeping)
            units_check();
        bool spilling = policy_is_spilling(policy);
        uint64_t pause = limit_room(policy) / MONITOR_GROWTH_PER_MILLISECOND * MILLISECOND;
        pager_unlock();

        if (spilling && !trimmed_code)
            process_maps_drop_cold_code();
        trimmed_code |= spilling;
        process_maps_watch_count();
        process_maps_watch_devices();
        if (housekeeping) {
            budget_reap_without_launcher();
            housekept_at = now;
        }
        sys_sleep(clamp_u64(pause, MONITOR_BUSY_TICK, MONITOR_IDLE_TICK));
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
        pager_lock();
        pager.has_threads = true;
        pager_unlock();
    }
    lock_release(&pager.start_lock);
    sys_set_signal_mask(mask);
}
