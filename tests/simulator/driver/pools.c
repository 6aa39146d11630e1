/* Stream-ordered allocation, and its pools. */
#include "simulator/driver/ranges.h"

#include <stdlib.h>

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice device)
{
    ENTER();
    REQUIRE(is_device(device), CUDA_ERROR_INVALID_DEVICE);
    *pool = &sim.devices[device].pool;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetMemPool(CUmemoryPool *pool, CUdevice device)
{
    return cuDeviceGetDefaultMemPool(pool, device);
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties)
{
    ENTER();
    bool on_device = properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE;
    REQUIRE(!on_device || is_device(properties->location.id), CUDA_ERROR_INVALID_VALUE);
    *pool = calloc(1, sizeof **pool);
    (*pool)->location = on_device ? properties->location.id : ON_HOST;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolDestroy(CUmemoryPool pool)
{
    ENTER();
    REQUIRE(pool && !pool->used, CUDA_ERROR_INVALID_VALUE);
    *memory_used_at(pool->location) -= pool->reserved;
    free(pool);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    ENTER();
    REQUIRE(pool, CUDA_ERROR_INVALID_VALUE);
    *(uint64_t *)value = attribute == CU_MEMPOOL_ATTR_USED_MEM_CURRENT    ? pool->used
                         : attribute == CU_MEMPOOL_ATTR_USED_MEM_HIGH     ? pool->most_used
                         : attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH ? pool->most_reserved
                                                                          : pool->reserved;
    return CUDA_SUCCESS;
}

/* Only the high-water marks can be set, which resets them. */
CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    ENTER();
    REQUIRE(pool && value, CUDA_ERROR_INVALID_VALUE);
    if (attribute == CU_MEMPOOL_ATTR_USED_MEM_HIGH)
        pool->most_used = pool->used;
    if (attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH)
        pool->most_reserved = pool->reserved;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t bytes)
{
    ENTER();
    REQUIRE(pool, CUDA_ERROR_INVALID_VALUE);
    uint64_t released = sub_sat(pool->reserved, max_u64(pool->used, bytes));
    pool->reserved -= released;
    *memory_used_at(pool->location) -= released;
    return CUDA_SUCCESS;
}

/* A pool keeps what it has once had, as PyTorch sets its own to. */
CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t bytes, CUmemoryPool pool,
                                 CUstream stream)
{
    ENTER();
    REQUIRE(stream_find(stream), CUDA_ERROR_INVALID_HANDLE);
    REQUIRE(address && bytes && pool, CUDA_ERROR_INVALID_VALUE);
    if (pool->used + bytes > pool->reserved)
        stream_run(stream); /* what this stream has freed can be reused */
    if (pool->used + bytes > pool->reserved) {
        REQUIRE(memory_take_room(pool->location, pool->used + bytes - pool->reserved),
                CUDA_ERROR_OUT_OF_MEMORY);
        pool->reserved = pool->used + bytes;
    }
    pool->used += bytes;
    pool->most_used = max_u64(pool->most_used, pool->used);
    pool->most_reserved = max_u64(pool->most_reserved, pool->reserved);
    struct memory *memory =
        memory_new((struct memory){.size = bytes, .location = pool->location, .pool = pool});
    unsigned access = pool->location == ON_HOST ? 0 : 1U << pool->location;
    *address = range_add(
        (struct range){POOLED, range_new_addresses(bytes), bytes, memory, NULL, access, NULL});
    return CUDA_SUCCESS;
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t bytes, CUstream stream)
{
    ENTER();
    REQUIRE(stream_find(stream), CUDA_ERROR_INVALID_HANDLE);
    return cuMemAllocFromPoolAsync(address, bytes,
                                   &sim.devices[stream_context(stream)->device].pool, stream);
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream)
{
    ENTER();
    REQUIRE(range_starting_at(address, POOLED) || range_starting_at(address, PLAIN),
            CUDA_ERROR_INVALID_VALUE);
    return stream_add(stream, (struct work){.kind = WORK_FREE, .to = address});
}

void memory_free_pooled(CUdeviceptr address)
{
    struct range *range = range_overlapping(address, 1, false);
    if (range)
        range_remove(range);
}

CUresult cuMemAllocAsync_ptsz(CUdeviceptr *address, size_t bytes, CUstream stream)
{
    return cuMemAllocAsync(address, bytes, PER_THREAD(stream));
}

CUresult cuMemAllocFromPoolAsync_ptsz(CUdeviceptr *address, size_t bytes, CUmemoryPool pool,
                                      CUstream stream)
{
    return cuMemAllocFromPoolAsync(address, bytes, pool, PER_THREAD(stream));
}

CUresult cuMemFreeAsync_ptsz(CUdeviceptr address, CUstream stream)
{
    return cuMemFreeAsync(address, PER_THREAD(stream));
}
