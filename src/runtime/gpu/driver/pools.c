#include "runtime/gpu/driver/pools.h"

#include "base/lock.h"
#include "base/sys.h"
#include "runtime/gpu/driver/ranges.h"

#include <stdlib.h>

struct pool {
    struct range range; /* just its handle */
    CUdevice ordinal;   /* -1 for none */
};

static struct lock lock = {.rank = RANK_GPU_TABLE};
static struct ranges created;

void pools_add(CUmemoryPool pool, const CUmemPoolProps *properties)
{
    bool on_device = properties->allocType == CU_MEM_ALLOCATION_TYPE_PINNED &&
                     properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE;
    struct pool *added = malloc(sizeof *added);
    CHECK(added);
    *added = (struct pool){{(uintptr_t)pool, 1}, on_device ? properties->location.id : -1};
    lock_acquire(&lock);
    ranges_add(&created, &added->range);
    lock_release(&lock);
}

void pools_remove(CUmemoryPool pool)
{
    lock_acquire(&lock);
    struct pool *known = ranges_find(&created, (uintptr_t)pool, 1);
    if (known)
        ranges_remove(&created, &known->range);
    lock_release(&lock);
    free(known);
}

static bool is_default(CUmemoryPool pool, CUdevice ordinal)
{
    CUmemoryPool own = NULL;
    return DRIVER(cuDeviceGetDefaultMemPool, &own, ordinal) == CUDA_SUCCESS && own == pool;
}

static CUdevice owner_of_default(CUmemoryPool pool, const struct device *likely)
{
    int count = 0;
    if (likely && is_default(pool, likely->ordinal))
        return likely->ordinal;
    DRIVER(cuDeviceGetCount, &count);
    for (CUdevice ordinal = 0; ordinal < count; ordinal++)
        if (is_default(pool, ordinal))
            return ordinal;
    return -1;
}

struct device *pool_device(CUmemoryPool pool, const struct device *likely)
{
    lock_acquire(&lock);
    const struct pool *known = ranges_find(&created, (uintptr_t)pool, 1);
    CUdevice ordinal = known ? known->ordinal : -1;
    lock_release(&lock);
    return device_get(known ? ordinal : owner_of_default(pool, likely));
}

CUmemoryPool pool_of(const struct device *device)
{
    CUmemoryPool pool = NULL;
    DRIVER(cuDeviceGetMemPool, &pool, device->ordinal);
    return pool;
}

uint64_t pool_attribute(CUmemoryPool pool, CUmemPool_attribute which)
{
    cuuint64_t value = 0;
    DRIVER(cuMemPoolGetAttribute, pool, which, &value);
    return value;
}

uint64_t pool_idle_bytes(CUmemoryPool pool)
{
    return sub_sat(pool_attribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT),
                   pool_attribute(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT));
}
