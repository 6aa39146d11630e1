#include "runtime/gpu/memory/host_memory.h"

#include "base/sys.h"
#include "job/job.h"

static _Atomic uint64_t grown_at;

enum shortage host_memory_charge(uint64_t bytes, struct reservation *reservation)
{
    if (!budget_charge_device(HOST_SLOT, bytes, job->settings.overflow))
        return SHORT_OF_OVERFLOW;
    if (!pager_reserve(reservation, bytes, 0)) {
        budget_refund_device(HOST_SLOT, bytes);
        return SHORT_OF_RAM;
    }
    grown_at = sys_now();
    return SHORT_OF_NOTHING;
}

void host_memory_refund(uint64_t bytes, struct reservation reservation)
{
    budget_refund_device(HOST_SLOT, bytes);
    pager_unreserve(&reservation);
}

bool host_memory_pin(struct reservation *reservation, void **host)
{
    uint64_t bytes = reservation->bytes;
    uint64_t before = pager_unpageable();
    if (DRIVER(cuMemHostAlloc, host, bytes, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP) !=
        CUDA_SUCCESS)
        return false;
    /* Whether the RSS shows it depends on how the driver maps it. It must not count twice. */
    if (pager_unpageable() >= before + bytes / 2)
        pager_unreserve(reservation);
    return true;
}

uint64_t host_memory_grown_at(void)
{
    return grown_at;
}
