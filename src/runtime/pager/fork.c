/*
 * A child gets the parked frames by copy-on-write and the spilled data by a loan of the spill
 * file, so it sees every block as it was at the fork, whatever the parent does next.
 */
#include "runtime/pager/fork.h"

#include "runtime/pager/backend/segv.h"
#include "runtime/pager/monitor.h"
#include "runtime/pager/policy/access_sampler.h"
#include "runtime/pager/policy/thrash.h"
#include "runtime/pager/process_maps.h"
#include "runtime/pager/reclaim.h"
#include "runtime/pager/resident_limit.h"
#include "runtime/pager/stall.h"

#include <sys/mman.h>

/* Zero in a child until our handler has run there. */
static volatile bool *handled;

static uint64_t forkers_mask;

bool fork_watch(void)
{
    handled = sys_table(PAGE_BYTES);
    if (!handled)
        return false;
    SYS(SYS_madvise, handled, PAGE_BYTES, MADV_WIPEONFORK);
    *handled = true;
    return true;
}

void fork_check_seen(void)
{
    if (!*handled)
        stop_job(STOP_RAW_FORK, 0);
}

static void mark_shared(enum unit_state state)
{
    EACH_IN_STATE (unit, state) {
        unit->not_huge = true;
        /* Such a back end's write protection does not survive the sharing. */
        if (state == UNIT_ACTIVE && !pager.backend->sees_every_write)
            unit_make_dirty(unit);
    }
}

static void prepare_memory(void)
{
    /* Shared frames double as soon as either side writes, and there is no room for that. */
    if (resident_limit_is_spilling())
        reclaim_everything();
    reclaim_account_demand_zero();
    pager.forking = true;
    while (bytes_in(UNIT_LOADING) || bytes_in(UNIT_WRITEBACK))
        condvar_wait_unlocked(&pager.changed, &pager.lock, WAIT_FOREVER);

    reclaim_free_frames(UINT64_MAX);
    static const enum unit_state framed[] = {UNIT_DEMAND_ZERO, UNIT_ACTIVE, UNIT_DIRTY, UNIT_CLEAN,
                                             UNIT_PREFETCHED};
    for (size_t i = 0; i < COUNT_OF(framed); i++)
        mark_shared(framed[i]);
    units_check();
}

void pager_before_fork(void)
{
    uint64_t mask = sys_block_signals();
    lock_acquire(&pager.start_lock);
    lock_acquire(&pager.lock);
    forkers_mask = mask;
    if (pager.backend)
        prepare_memory();
    spill_space_before_fork();
    segv_before_fork();
    if (pager.backend && pager.backend->before_fork)
        pager.backend->before_fork();
}

static void resume(void)
{
    uint64_t mask = forkers_mask;
    pager.forking = false;
    lock_release(&pager.lock);
    lock_release(&pager.start_lock);
    condvar_wake_all(&pager.changed);
    workers_wake(&pager.workers);
    sys_set_signal_mask(mask);
}

static void unlock_rest(bool in_child)
{
    segv_after_fork(in_child);
    spill_space_after_fork(in_child);
    if (pager.backend && pager.backend->after_fork)
        must_map(pager.backend->after_fork(in_child));
}

void pager_after_fork_in_parent(void)
{
    unlock_rest(false);
    resume();
}

void pager_after_fork_in_child(void)
{
    descriptors_after_fork();
    budget_join_after_fork();
    unlock_rest(true);
    resident_limit_after_fork_in_child();
    reclaim_after_fork_in_child();
    if (pager.backend) {
        *handled = true;
        pager.changed.sleepers = 0;
        /* The threads that held these have not come along. */
        for (uint32_t i = 0; i < pager.chunk_count && pager.holds; i++) {
            pager.holds -= pager.chunks[i].holds;
            if (pager.chunks[i].holds)
                pager.chunks[i].holds = 0;
        }
        frames_after_fork_in_child();
        process_maps_after_fork_in_child();
        access_sampler_after_fork_in_child();
        stall_after_fork_in_child();
        thrash_after_fork_in_child();
    }
    if (pager.has_threads)
        monitor_start_threads();
    resume();
}
