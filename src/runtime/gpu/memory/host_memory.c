#include "runtime/gpu/memory/host_memory.h"

#include "base/sys.h"
#include "job/job.h"
#include "runtime/pager/pager.h"

static _Atomic uint64_t grown_at;

enum shortage host_memory_charge(uint64_t bytes)
{
    if (!budget_charge_device(HOST_SLOT, bytes, job->settings.overflow))
        return SHORT_OF_OVERFLOW;
    if (!pager_make_room(bytes, 0)) {
        budget_refund_device(HOST_SLOT, bytes);
        return SHORT_OF_RAM;
    }
    grown_at = sys_now();
    return SHORT_OF_NOTHING;
}

void host_memory_refund(uint64_t bytes, bool outside_rss)
{
    budget_refund_device(HOST_SLOT, bytes);
    if (outside_rss)
        budget_add_outside_rss(-(int64_t)bytes);
}

bool host_memory_pin(uint64_t bytes, void **host, bool *outside_rss)
{
    uint64_t before = pager_unpageable();
    *outside_rss = true;
    if (DRIVER(cuMemHostAlloc, host, bytes, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP) !=
        CUDA_SUCCESS)
        return false;
    /* That depends on how the driver maps it. Counting it twice would spill for nothing. */
    *outside_rss = pager_unpageable() < before + bytes / 2;
    if (!*outside_rss)
        budget_add_outside_rss(-(int64_t)bytes);
    return true;
}

uint64_t host_memory_grown_at(void)
{
    return grown_at;
}
