/* Copies run on two streams of our own, one for each direction, and marks are events. */
#include "runtime/offload/copy_backend.h"

#include "base/sys.h"
#include "job/job.h"
#include "runtime/gpu/cache/flush.h"
#include "runtime/gpu/cache/segments.h"
#include "runtime/gpu/driver/captures.h"
#include "runtime/gpu/driver/pools.h"
#include "runtime/gpu/memory/host_memory.h"
#include "runtime/gpu/placement.h"
#include "runtime/pager/pager.h"

#include <stdlib.h>

#define NO_LIMIT ((uint64_t)1 << 60)

struct gpu_mover {
    struct mover mover;
    struct device *device;
    CUcontext context;
    enum allocator allocator;
    uint64_t held; /* by the allocator on the device, when it was last measured */
};

#define GPU(mover) ((struct gpu_mover *)(mover))

static void leave(const struct driver_visit *visit)
{
    driver_leave(*visit);
}

/* The caller may be any thread, with any context current, beside another's graph capture. */
#define IN_CONTEXT(mover)                                                                          \
    __attribute__((cleanup(leave), unused)) struct driver_visit visit =                            \
        driver_enter(GPU(mover)->context)

/* Under the launcher a tensor that finds no room overflows. Without that net it ends the job. */
static bool has_net(void)
{
    return job_is_interposed() && job->settings.overflow > 0;
}

/* Returns the bytes that the allocator has on the device, as the next does. */
static uint64_t read_pool(struct gpu_mover *gpu, struct usage *usage)
{
    CUmemoryPool pool = pool_of(gpu->device);
    uint64_t used = pool_attribute(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT);
    uint64_t reserved = pool_attribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT);
    *usage = (struct usage){.used = used + gpu->device->given_in_host, .reserved = reserved};
    return reserved;
}

static uint64_t read_cache(struct gpu_mover *gpu, struct usage *usage)
{
    struct device *device = gpu->device;
    struct cache_figures cache = segments_figures(device);
    if (!cache.is_heard) {
        usage->stranded_at_miss = usage->stranded;
        usage->reserved = minus(usage->reserved, device->given_in_host + device->relocated);
        return usage->reserved;
    }
    *usage = (struct usage){cache.live,
                            cache.on_device,
                            segments_take_peak(device, PEAK_FOR_OFFLOAD),
                            stranded_bytes(cache),
                            device->missed,
                            device->stranded_at_miss};
    return cache.on_device;
}

static uint64_t measure(struct mover *mover, struct usage *usage)
{
    struct gpu_mover *gpu = GPU(mover);
    uint64_t held =
        gpu->allocator == ALLOCATOR_POOL ? read_pool(gpu, usage) : read_cache(gpu, usage);
    if (held != gpu->held)
        device_measure(gpu->device);
    gpu->held = held;
    if (!has_net())
        return device_capacity(gpu->device, held);
    usage->stranded = 0; /* most of it serves later tensors, and a miss shows what does not */
    return gpu->device->has_overflowed ? device_capacity(gpu->device, held) : NO_LIMIT;
}

/* Unless the overflow is running short: offloaded bytes can go on to the disk, and it cannot. */
static bool is_offloaded(struct mover *mover, uint64_t address, uint64_t bytes)
{
    return GPU(mover)->device->given_in_host &&
           budget_device_used(HOST_SLOT) < job->settings.overflow / 2 &&
           overflow_host_bytes(address, bytes) > bytes / 2;
}

static bool wants_flush(struct mover *mover)
{
    return caches_flush_gains_headroom(GPU(mover)->device);
}

static bool is_capturing(struct mover *mover, stream_t stream)
{
    if (job_is_interposed() && !captures_under_way())
        return false;
    IN_CONTEXT(mover);
    return captures_include(stream);
}

static bool copy(struct mover *mover, uint64_t to, uint64_t from, size_t bytes, stream_t stream)
{
    IN_CONTEXT(mover);
    return DRIVER(cuMemcpyAsync, to, from, bytes, stream) == CUDA_SUCCESS;
}

static void unmark(struct mover *mover, mark_t point)
{
    if (!point)
        return;
    IN_CONTEXT(mover);
    DRIVER(cuEventDestroy_v2, point);
}

static bool mark(struct mover *mover, stream_t stream, mark_t *result)
{
    IN_CONTEXT(mover);
    CUevent event = NULL;
    *result = NULL;
    if (DRIVER(cuEventCreate, &event, CU_EVENT_DISABLE_TIMING) != CUDA_SUCCESS)
        return false;
    if (DRIVER(cuEventRecord, event, stream) != CUDA_SUCCESS) {
        unmark(mover, event);
        return false;
    }
    *result = event;
    return true;
}

static bool has_passed(struct mover *mover, mark_t point)
{
    IN_CONTEXT(mover);
    return !point || DRIVER(cuEventQuery, point) == CUDA_SUCCESS;
}

static bool wait_for(struct mover *mover, mark_t point)
{
    IN_CONTEXT(mover);
    return !point || DRIVER(cuEventSynchronize, point) == CUDA_SUCCESS;
}

static bool hold_back(struct mover *mover, stream_t stream, mark_t point)
{
    IN_CONTEXT(mover);
    if (!point || is_capturing(mover, stream)) /* a graph cannot depend on work outside it */
        return wait_for(mover, point);
    return DRIVER(cuStreamWaitEvent, stream, point, 0) == CUDA_SUCCESS;
}

static enum staging_result make_slab(struct mover *mover, struct slab *slab)
{
    IN_CONTEXT(mover);
    if (!pager_make_room(slab->bytes, job->settings.ram / RAM_SLACK_FRACTION))
        return STAGING_NO_RAM;
    if (host_memory_pin(slab->bytes, (void **)&slab->start, &slab->unseen))
        return STAGING_MADE;
    budget_add_unseen(-(int64_t)slab->bytes);
    return STAGING_NO_PINNING;
}

static void free_slab(struct mover *mover, struct slab slab)
{
    IN_CONTEXT(mover);
    DRIVER(cuMemFreeHost, slab.start);
    if (slab.unseen)
        budget_add_unseen(-(int64_t)slab.bytes);
}

static bool create_streams(struct mover *mover)
{
    IN_CONTEXT(mover);
    return DRIVER(cuStreamCreate, (CUstream *)&mover->outward, CU_STREAM_NON_BLOCKING) ==
               CUDA_SUCCESS &&
           DRIVER(cuStreamCreate, (CUstream *)&mover->inward, CU_STREAM_NON_BLOCKING) ==
               CUDA_SUCCESS;
}

bool mover_hears_gpu(int ordinal, enum allocator allocator)
{
    const struct device *device = device_get(ordinal);
    return allocator == ALLOCATOR_POOL || (device && segments_figures(device).is_heard);
}

struct mover *mover_for_gpu(int ordinal, enum allocator allocator)
{
    static const struct mover_operations operations = {
        measure, is_offloaded, wants_flush, is_capturing, copy,      mark,
        unmark,  has_passed,   wait_for,    hold_back,    make_slab, free_slab,
    };
    struct gpu_mover *gpu = malloc(sizeof *gpu);
    if (!gpu)
        return NULL;
    *gpu = (struct gpu_mover){
        {.does = &operations, .most_staging = UINT64_MAX, .counts_tensors = true},
        device_get(ordinal),
        device_primary_context(ordinal),
        allocator,
        0};
    if (gpu->device && gpu->context && create_streams(&gpu->mover))
        return &gpu->mover;
    free(gpu);
    return NULL;
}
