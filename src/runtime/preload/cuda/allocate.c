/* Plain, pitched and stream-ordered allocations. Bad arguments go to the driver, to be refused. */
#include "base/sys.h"
#include "runtime/gpu/driver/captures.h"
#include "runtime/gpu/driver/pools.h"
#include "runtime/gpu/freeing.h"
#include "runtime/gpu/placement.h"
#include "runtime/preload/cuda/hooks.h"

/* A multiple of what any device needs for textures. */
enum { PITCH_ALIGNMENT = 512 };

#define MAX_BYTES ((uint64_t)1 << 48)

static CUresult allocate(struct request *request)
{
    if (request->result && request->bytes && request->bytes < MAX_BYTES && placement_is_active())
        request->device = device_current(&request->context);
    return request->device ? placement_allocate(request) : request->ask_driver(request);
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
    if (!address || !bytes || bytes >= MAX_BYTES || !placement_is_active() ||
        captures_include(stream) || DRIVER(cuStreamGetCtx, stream, &context) != CUDA_SUCCESS)
        return ask_ordered(&request);
    struct driver_scope scope = driver_enter(context);
    request.device = device_current(&request.context);
    if (pool) /* which need not be on the stream's device, or on any */
        request.device = pool_device(*pool, request.device);
    if (request.device)
        request.pooled = pool_idle_bytes(pool ? *pool : pool_of(request.device));
    CUresult result = request.device ? placement_allocate(&request) : ask_ordered(&request);
    driver_leave(scope);
    return result;
}

CUresult cuMemFree_v2(CUdeviceptr address)
{
    return address && placement_is_active() ? freeing_now(address) : DRIVER(cuMemFree_v2, address);
}

static CUresult free_ordered(CUdeviceptr address, CUstream stream)
{
    return address && placement_is_active() ? freeing_in_order(address, stream)
                                            : DRIVER(cuMemFreeAsync, address, stream);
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

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties)
{
    CUresult result = DRIVER(cuMemPoolCreate, pool, properties);
    if (result == CUDA_SUCCESS && placement_is_active())
        pools_add(*pool, properties);
    return result;
}

CUresult cuMemPoolDestroy(CUmemoryPool pool)
{
    if (placement_is_active())
        pools_remove(pool);
    return DRIVER(cuMemPoolDestroy, pool);
}

/* The driver would give a head and its tail as two allocations. */
CUresult cuMemGetAddressRange_v2(CUdeviceptr *start, size_t *bytes, CUdeviceptr address)
{
    struct allocation allocation;
    if (!placement_is_active() || !allocations_find_host_backed(address, &allocation))
        return DRIVER(cuMemGetAddressRange_v2, start, bytes, address);
    if (start)
        *start = allocation.key;
    if (bytes)
        *bytes = allocation.asked_bytes;
    return CUDA_SUCCESS;
}

CUresult cuMemGetInfo_v2(size_t *free, size_t *total)
{
    size_t real_free = 0;
    size_t real_total = 0;
    CUcontext context = NULL;
    struct device *device = placement_is_active() ? device_current(&context) : NULL;
    if (!device)
        return DRIVER(cuMemGetInfo_v2, free, total);
    CUresult result = DRIVER(cuMemGetInfo_v2, &real_free, &real_total);
    if (result != CUDA_SUCCESS)
        return result;
    placement_adjust_info(device, &real_free, &real_total);
    if (free)
        *free = real_free;
    if (total)
        *total = real_total;
    return result;
}
