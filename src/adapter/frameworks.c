/* The calls that make sense only under `overspill run`. */
#include "adapter/adapter.h"
#include "cuda/caches.h"
#include "cuda/overflow.h"
#include "engine/job.h"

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
    caches_set_callbacks(flush, on_pressure);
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
