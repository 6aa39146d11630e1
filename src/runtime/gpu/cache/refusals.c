#include "runtime/gpu/cache/refusals.h"

#include "base/sys.h"
#include "job/tuning.h"
#include "runtime/gpu/cache/flush.h"
#include "runtime/gpu/cache/segments.h"
#include "runtime/gpu/cache/torch.h"
#include "runtime/gpu/driver/captures.h"

/* A smaller request from TensorFlow or JAX is not a region but, say, a kernel's constants. */
#define MIN_REGION_BYTES (64 * MIB)
#define HOST_REGION_BYTES (512 * MIB)

/* They wait up to 10 s for memory to be freed before their last try. */
#define RETRY_COMES_WITHIN (15 * SECOND)

atomic_bool refusals_private_pools = true;

static THREAD_LOCAL struct refusal {
    uint64_t bytes, at;
    uint64_t region_goal;
    const struct device *device;
    unsigned count;
    uint64_t freed, min_freed; /* since then: in all, and the smallest piece */
} last;

static bool refuse(const struct request *request)
{
    last = (struct refusal){request->bytes,  sys_now(),      last.region_goal,
                            request->device, last.count + 1, .min_freed = UINT64_MAX};
    if (request->framework == FRAMEWORK_PYTORCH)
        torch_mute_log();
    return true;
}

/*
 * A region is asked for ahead of need, and refusals shrink it until it fits the device. If the
 * framework gives up first and starts over, its last try has told us what it really needs.
 */
static bool should_refuse_region(uint64_t bytes, uint64_t room)
{
    if (sys_now() - last.at > RETRY_COMES_WITHIN)
        last = (struct refusal){0};
    bool shrinking = bytes < last.bytes && bytes > last.bytes / 100 * 85;
    if (!shrinking && bytes < MIN_REGION_BYTES)
        return false;
    if (!shrinking && last.bytes)
        last.region_goal = max_u64(last.bytes, HOST_REGION_BYTES);
    else if (!shrinking)
        last.region_goal = room < MIN_REGION_BYTES ? HOST_REGION_BYTES : 0;
    return bytes > last.region_goal;
}

static bool is_retry(const struct request *request)
{
    return last.bytes && (request->kind == REQUEST_HANDLE || last.bytes == request->bytes);
}

/* During a capture PyTorch does not retry. */
static bool will_retry(const struct request *request)
{
    return framework_has_cache(request->framework) && request->kind != REQUEST_STREAM_ORDERED &&
           !captures_under_way();
}

/*
 * With max_split_size_mb, PyTorch first frees only oversize segments and tries again, and flushes
 * if that fails too. Idle segments prove that it has not flushed, unless they are a private pool's.
 */
static bool is_middle_try(const struct request *request, struct cache_figures cache)
{
    return last.count == 1 && request->kind == REQUEST_PLAIN && cache.idle_on_device &&
           last.freed >= request->bytes && last.min_freed >= torch_max_split_bytes() &&
           !refusals_private_pools && !captures_have_been_made();
}

static bool flush_gains(const struct request *request, struct cache_figures cache)
{
    struct device *device = request->device;
    /* A job that has always fitted must get every chance that it would have had without us. */
    if (!device->has_overflowed)
        return cache.idle_on_device > 0;
    uint64_t kept = cache.on_device - cache.idle_on_device;
    uint64_t gain =
        min_u64(sub_sat(device_capacity(device, cache.on_device), kept), cache.idle_on_device);
    return gain > 0 && gain >= request->bytes / FLUSH_GAIN_DIVISOR;
}

static bool should_refuse_cache(const struct request *request)
{
    struct device *device = request->device;
    struct cache_figures cache = request->framework == FRAMEWORK_PYTORCH
                                     ? segments_figures(device)
                                     : (struct cache_figures){0};
    if (is_retry(request) && !is_middle_try(request, cache)) {
        if (cache.is_reported)
            segments_note_flush(device);
        return false;
    }
    if (!is_retry(request))
        last = (struct refusal){0};
    return (!cache.is_reported || flush_gains(request, cache)) &&
           (last.count || flush_allows_refusal(device));
}

bool refusal_is_worthwhile(const struct request *request, uint64_t room)
{
    if (framework_takes_regions(request->framework))
        return request->kind != REQUEST_STREAM_ORDERED &&
               !(request->kind == REQUEST_HANDLE && framework_has_one_region(request->framework)) &&
               should_refuse_region(request->bytes, room) && refuse(request);
    return will_retry(request) && should_refuse_cache(request) && refuse(request);
}

bool refusal_is_last_resort(const struct request *request)
{
    return will_retry(request) && !is_retry(request) && refuse(request);
}

void refusals_note_free(uint64_t bytes)
{
    torch_unmute_log();
    if (last.device && !last.freed && last.count == 1)
        flush_note_refusal(last.device);
    last.freed += bytes;
    last.min_freed = min_u64(last.min_freed, bytes);
}

void refusals_end_batch(void)
{
    if (!last.device || !segments_figures(last.device).is_reported) /* else its tensor ends it */
        refusals_end_request();
}

void refusals_end_request(void)
{
    last = (struct refusal){0};
}
