/* The calls that make sense only under `overspill run`. */
#include "job/job.h"
#include "runtime/attribution/attribution.h"
#include "runtime/gpu/cache/flush.h"
#include "runtime/gpu/cache/refusals.h"
#include "runtime/gpu/cache/segments.h"
#include "runtime/gpu/driver/captures.h"
#include "runtime/gpu/frameworks/python_calls.h"
#include "runtime/gpu/placement.h"
#include "runtime/python_api/api.h"

ADAPTER(bool, is_in_job, (void))
{
    return job != NULL;
}

/* With no net under it, the first step must not wait for pressure to be noticed. */
ADAPTER(bool, offloads_from_the_start, (void))
{
    return job->settings.gpu_given && job->settings.overflow == 0;
}

ADAPTER(void, set_callbacks, (void *flush, void *on_pressure))
{
    python_set_callbacks(flush, on_pressure);
}

ADAPTER(void, suspend_spilling, (int change))
{
    overflow_suspensions += change;
}

ADAPTER(double, gpu_share, (int ordinal))
{
    const struct device *device = device_get(ordinal);
    return device ? (double)device->budget / (double)device->total : 1;
}

ADAPTER(void, set_private_pools, (bool exist))
{
    refusals_private_pools = exist;
}

/* `moment` is an enum cache_moment. */
ADAPTER(bool, wants_flush, (int moment))
{
    return caches_want_flush((enum cache_moment)moment);
}

ADAPTER(uint64_t, headroom_lacking, (int ordinal))
{
    EACH_DEVICE (device)
        if (device->ordinal == ordinal)
            return caches_headroom_lacking(device);
    return 0;
}

ADAPTER(uint64_t, host_bytes, (uint64_t address, uint64_t bytes))
{
    return overflow_host_bytes(address, bytes);
}

ADAPTER(bool, is_relocated, (uint64_t address))
{
    struct allocation allocation;
    return allocations_find_host_backed(address, &allocation) ? allocation.relocated
                                                              : segments_is_relocated(address);
}

/* A graph keeps addresses. */
ADAPTER(bool, may_relocate, (void))
{
    return job->settings.overflow && !captures_have_been_made() && overflow_suspensions == 0;
}

ADAPTER(void, note_relocation, (uint64_t from, uint64_t to))
{
    note(JOURNAL_RELOCATED, PLACE_RAM, from, to);
}

ADAPTER(void, note_relocated, (uint64_t bytes, bool for_headroom))
{
    record_add(TOTAL_RELOCATED, bytes);
    if (bytes)
        record_notice(for_headroom ? NOTICE_MADE_HEADROOM : NOTICE_RELOCATED, bytes);
}
