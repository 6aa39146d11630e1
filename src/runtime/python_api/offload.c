/* The offload engine; offload/lane.h describes its calls. */
#include "base/sys.h"
#include "runtime/attribution/attribution.h"
#include "runtime/gpu/cache/flush.h"
#include "runtime/gpu/cache/torch.h"
#include "runtime/gpu/placement.h"
#include "runtime/offload/offloader.h"
#include "runtime/offload/step_timer.h"
#include "runtime/pager/pager.h"
#include "runtime/python_api/api.h"

ADAPTER(struct lane *, lane_open_cpu, (uint64_t budget))
{
    return lane_open(mover_for_cpu(budget));
}

ADAPTER(struct lane *, lane_open_gpu, (int ordinal, bool uses_pool))
{
    return lane_open(mover_for_gpu(ordinal, uses_pool ? ALLOCATOR_POOL : ALLOCATOR_CACHING));
}

ADAPTER(bool, hears_gpu, (int ordinal, bool uses_pool))
{
    return mover_hears_gpu(ordinal, uses_pool ? ALLOCATOR_POOL : ALLOCATOR_CACHING);
}

/* `usage` is NULL where the engine has the figures. */
ADAPTER(void, lane_observe, (struct lane * lane, const struct usage *usage, bool retry))
{
    lane_observe(lane, usage ? *usage : (struct usage){0}, retry);
}

ADAPTER(bool, lane_assume, (struct lane * lane, uint64_t bytes))
{
    return lane_assume(lane, bytes);
}

ADAPTER(struct item *, lane_save, (struct lane * lane, uint64_t bytes, stream_t stream))
{
    return lane_save(lane, bytes, stream);
}

ADAPTER(int, lane_next, (struct lane * lane, stream_t stream, struct item **item))
{
    return lane_next(lane, stream, item);
}

ADAPTER(int, lane_send,
        (struct lane * lane, struct item *item, uint64_t address, uint64_t bytes, stream_t stream))
{
    return lane_send(lane, item, address, bytes, stream);
}

ADAPTER(int, lane_fetch, (struct lane * lane, struct item *item, uint64_t address))
{
    return lane_fetch(lane, item, address);
}

ADAPTER(void, lane_approach, (struct lane * lane, struct item *item))
{
    lane_approach(lane, item);
}

ADAPTER(int, lane_use, (struct lane * lane, struct item *item, stream_t stream))
{
    return lane_use(lane, item, stream);
}

ADAPTER(void, lane_forget, (struct lane * lane, struct item *item))
{
    lane_forget(lane, item);
}

ADAPTER(stream_t, lane_private_stream, (struct lane * lane))
{
    return lane_private_stream(lane);
}

ADAPTER(uint64_t, lane_take_shortfall, (struct lane * lane))
{
    return lane_take_shortfall(lane);
}

ADAPTER(void, lane_figures, (struct lane * lane, struct lane_figures *figures))
{
    *figures = lane_figures(lane);
}

ADAPTER(bool, wants_hooks, (void))
{
    return overflow_suspensions == 0 && !caches_have_proved_to_fit();
}

/* PyTorch's memory fraction becomes a limit of ours, beyond which its tensors spill. */
ADAPTER(void, limit_torch, (int ordinal, double fraction))
{
    struct device *device = device_get(ordinal);
    if (device)
        device->torch_limit = (uint64_t)((fraction < 1 ? fraction : 1) * (double)device->total);
}

/* What this thread's next tensors are for: an enum purpose. */
ADAPTER(void, set_purpose, (int purpose))
{
    torch_purpose = (enum purpose)purpose;
}

ADAPTER(void, note_flush, (void))
{
    caches_note_flush();
}

/* With Python's interpreter lock held. */
ADAPTER(void, note_step, (void))
{
    static struct steps steps;
    pager_end_step();
    note_step_end();
    steps_note_end(&steps, sys_now());
}
