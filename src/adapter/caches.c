/* What python/overspill/_caches.py calls. Private: both sides always come from one build. */
#include "cuda/caches.h"

#include "base/export.h"
#include "cuda/allocations.h"

EXPORT void overspill_set_cache_flusher(void *callable);
EXPORT bool overspill_is_host_backed(uint64_t address, uint64_t bytes);

void overspill_set_cache_flusher(void *callable)
{
    caches_set_flusher(callable);
}

bool overspill_is_host_backed(uint64_t address, uint64_t bytes)
{
    return bytes && allocations_overlap_host(address, bytes);
}
