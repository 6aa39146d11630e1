#include "runtime/preload/mapping_calls.h"

#include "job/job.h"
#include "job/tuning.h"
#include "runtime/pager/reserve.h"
#include "runtime/preload/bootstrap.h"
#include "runtime/preload/callers.h"

/* Starting a thread allocates, and the caller may be that allocator, with its lock held. */
void watch_if_worthwhile(uint64_t bytes, const void *caller)
{
    if (!job || bytes < budget_ram() / THREADS_FOR_SMALL_DIVISOR || bootstrap_depth ||
        caller_is(ROLE_MALLOC_AHEAD, caller))
        return;
    int saved_errno = errno;
    bootstrap_begin();
    pager_watch();
    bootstrap_end();
    errno = saved_errno;
}
