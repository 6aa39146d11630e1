/* Plain, pitched and stream-ordered allocations. Bad arguments go to the driver, to be refused. */
#include "base/sys.h"
#include "cuda/deferred.h"
#include "cuda/overflow.h"
#include "preload/cuda/hooks.h"

/* A multiple of what any device needs for textures. */
enum { PITCH_ALIGNMENT = 512 };

#define MOST_BYTES ((uint64_t)1 << 48)

static CUresult allocate(struct request *request)
{
    if (request->result && request->bytes && request->bytes < MOST_BYTES && overflow_is_active())
        request->device = device_current(&request->context);
    return request->device ? overflow_allocate(request) : request->ask_driver(request);
}

static CUresult ask_plain(const struct request *request)
{
    return DRIVER(cuMemAlloc_v2, request->result, request->bytes);
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t bytes)
{
    return allocate(&(struct request){.bytes = bytes, .ask_driver = ask_plain, .result = address});
}

struct pitched {
    size_t *pitch;
    size_t width, height;
    unsigned element;
};

static CUresult ask_pitched(const struct request *request)
{
    const struct pitched *p = request->arguments;
    size_t pitch = 0;
    CUresult result =
        DRIVER(cuMemAllocPitch_v2, request->result, &pitch, p->width, p->height, p->element);
    if (result == CUDA_SUCCESS)
        *p->pitch = pitch;
    return result;
}

CUresult cuMemAllocPitch_v2(CUdeviceptr *address, size_t *pitch, size_t width, size_t height,
                            unsigned element)
{
    size_t chosen = round_up(width, PITCH_ALIGNMENT);
    size_t bytes = 0;
    if (!pitch || (element != 4 && element != 8 && element != 16) ||
        __builtin_mul_overflow(chosen, height, &bytes))
        return DRIVER(cuMemAllocPitch_v2, address, pitch, width, height, element);
    struct pitched arguments = {&chosen, width, height, element};
    CUresult result = allocate(&(struct request){
        .bytes = bytes, .ask_driver = ask_pitched, .arguments = &arguments, .result = address});
    if (result == CUDA_SUCCESS)
        *pitch = chosen;
    return result;
}

static CUresult ask_ordered(const struct request *request)
{
    const CUmemoryPool *pool = request->arguments;
    return pool ? DRIVER(cuMemAllocFromPoolAsync, request->result, request->bytes, *pool,
                         request->stream)
                : DRIVER(cuMemAllocAsync, request->result, request->bytes, request->stream);
}

static uint64_t idle_in_pool(const CUmemoryPool *given, const struct device *device)
{
    CUmemoryPool pool = given ? *given : NULL;
    cuuint64_t reserved = 0;
    cuuint64_t used = 0;
    if (!given)
        DRIVER(cuDeviceGetMemPool, &pool, device->ordinal);
    DRIVER(cuMemPoolGetAttribute, pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &reserved);
    DRIVER(cuMemPoolGetAttribute, pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, &used);
    return minus(reserved, used);
}

static CUresult allocate_ordered(CUdeviceptr *address, size_t bytes, const CUmemoryPool *pool,
                                 CUstream stream)
{
    struct request request = {.kind = REQUEST_STREAM_ORDERED,
                              .bytes = bytes,
                              .stream = stream,
                              .ask_driver = ask_ordered,
                              .arguments = pool,
                              .result = address};
    /* During a capture nothing is allocated: the graph does that, each time it runs. */
    CUcontext context = NULL;
    if (!address || !bytes || bytes >= MOST_BYTES || !overflow_is_active() ||
        driver_is_capturing(stream) || DRIVER(cuStreamGetCtx, stream, &context) != CUDA_SUCCESS)
        return ask_ordered(&request);
    struct driver_visit visit = driver_enter(context);
    request.device = device_current(&request.context);
    if (request.device)
        request.pooled = idle_in_pool(pool, request.device);
    CUresult result = request.device ? overflow_allocate(&request) : ask_ordered(&request);
    driver_leave(visit);
    return result;
}

CUresult cuMemFree_v2(CUdeviceptr address)
{
    CUresult result = CUDA_SUCCESS;
    bool recorded = address && overflow_is_active() && overflow_free(address, &result);
    return recorded ? result : DRIVER(cuMemFree_v2, address);
}

static CUresult free_ordered(CUdeviceptr address, CUstream stream)
{
    struct allocation allocation;
    if (!address || !overflow_is_active() || !allocations_take(address, &allocation))
        return DRIVER(cuMemFreeAsync, address, stream);
    if (!allocation.host_bytes)
        return overflow_settle(&allocation, DRIVER(cuMemFreeAsync, address, stream));
    if (driver_is_capturing(stream)) /* a graph can free only what a graph has allocated */
        return overflow_settle(&allocation, CUDA_ERROR_INVALID_VALUE);
    if (allocation.backing == BACKING_SPLIT)
        return overflow_settle(&allocation, overflow_free_host_backed(&allocation));
    CUresult result = deferred_add(&allocation, stream);
    return result == CUDA_SUCCESS ? result : overflow_settle(&allocation, result);
}

#define ORDERED_CALLS(suffix, per_thread)                                                          \
    CUresult cuMemAllocAsync##suffix(CUdeviceptr *address, size_t bytes, CUstream stream)          \
    {                                                                                              \
        return allocate_ordered(address, bytes, NULL, driver_stream(stream, per_thread));          \
    }                                                                                              \
    CUresult cuMemAllocFromPoolAsync##suffix(CUdeviceptr *address, size_t bytes,                   \
                                             CUmemoryPool pool, CUstream stream)                   \
    {                                                                                              \
        return allocate_ordered(address, bytes, &pool, driver_stream(stream, per_thread));         \
    }                                                                                              \
    CUresult cuMemFreeAsync##suffix(CUdeviceptr address, CUstream stream)                          \
    {                                                                                              \
        return free_ordered(address, driver_stream(stream, per_thread));                           \
    }

ORDERED_CALLS(, false)
ORDERED_CALLS(_ptsz, true)

CUresult cuMemGetInfo_v2(size_t *free, size_t *total)
{
    size_t real_free = 0;
    size_t real_total = 0;
    CUcontext context = NULL;
    struct device *device = overflow_is_active() ? device_current(&context) : NULL;
    if (!device)
        return DRIVER(cuMemGetInfo_v2, free, total);
    CUresult result = DRIVER(cuMemGetInfo_v2, &real_free, &real_total);
    if (result != CUDA_SUCCESS)
        return result;
    overflow_adjust_info(device, &real_free, &real_total);
    if (free)
        *free = real_free;
    if (total)
        *total = real_total;
    return result;
}
