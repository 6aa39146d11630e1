#include "runtime/pager/startup.h"

#include "runtime/pager/fault.h"
#include "runtime/pager/fork.h"
#include "runtime/pager/heap.h"
#include "runtime/pager/io.h"
#include "runtime/pager/mmap_regions.h"
#include "runtime/pager/reclaim.h"

#include <errno.h>
#include <sys/resource.h>

/* Each of the two heaps has half of the range, and may have to take nearly all blocks. */
enum { RANGE_PER_CAPACITY = 4 };

#define MIN_RANGE_BYTES (4 * GIB)
#define MAX_RANGE_BYTES (8192 * GIB)
#define FRAME_HEADROOM_BYTES GIB

struct pager pager = {
    .start_lock.rank = RANK_PAGER_START, .lock.rank = RANK_PAGER, .workers.work = io_work};
struct pager_range pager_range;
_Atomic size_t pager_threshold = SIZE_MAX;

void pager_init(void)
{
    if (budget_join())
        pager_threshold = MIB;
    else
        pager.disabled = true;
}

static void disable_paging(enum disable_reason reason, int error)
{
    pager.disabled = true;
    pager_threshold = SIZE_MAX;
    POST_NOTICE(reason == DISABLED_CUDA ? NOTICE_CUDA_NOT_PAGED : NOTICE_NOT_PAGING, reason,
                (uint64_t)-error);
}

static bool reserve(void)
{
    /* Spilling saves no address space, and our reservation would use up the job's. */
    struct rlimit limit = {.rlim_cur = RLIM_INFINITY};
    SYS(SYS_getrlimit, RLIMIT_AS, &limit);
    if (limit.rlim_cur != RLIM_INFINITY)
        return false;

    uint64_t capacity = min_u64(job->settings.ram + job->settings.disk, MAX_RANGE_BYTES);
    uint64_t bytes = round_up(
        clamp_u64(capacity * RANGE_PER_CAPACITY, MIN_RANGE_BYTES, MAX_RANGE_BYTES), 2 * GIB);
    pager.chunk_count = (uint32_t)(bytes / CHUNK_BYTES);
    pager.base = sys_reserve(bytes, CHUNK_BYTES);
    pager.chunks = sys_table(pager.chunk_count * sizeof *pager.chunks);
    pager.units = sys_table(bytes / PIECE_BYTES * sizeof *pager.units);
    pager.stored = sys_table(bytes / PIECE_BYTES * sizeof *pager.stored);
    return pager.base && pager.chunks && pager.units && pager.stored && heap_init() &&
           frames_init(round_up(capacity + FRAME_HEADROOM_BYTES, CHUNK_BYTES)) && fork_watch();
}

static void start(void)
{
    static struct fault_client client = {.serve = fault_serve,
                                         .each_own_span = mmap_regions_each_own_span};
    const struct fault_backend *backend = NULL;
    int error = -ENOMEM;
    bool reserved = reserve();
    if (reserved) {
        store_init();
        client.blocks = (struct span){pager.base, pager.chunk_count * CHUNK_BYTES};
        backend = backend_start(job->settings.faults, &client, &error);
    }

    lock_acquire(&pager.lock);
    pager.backend = backend;
    if (backend) {
        pager_range.start = client.blocks.start;
        pager_range.bytes = client.blocks.bytes;
    } else {
        disable_paging(reserved ? DISABLED_NO_FAULT_BACKEND : DISABLED_NO_ADDRESS_SPACE, error);
    }
    lock_release(&pager.lock);
}

bool startup_pager(void)
{
    static bool tried;
    /* Starting a thread allocates, and a signal handler might too. */
    if (pager_range.bytes || lock_held(&pager.start_lock))
        return !lock_held(&pager.start_lock);
    uint64_t mask = sys_block_signals();
    lock_acquire(&pager.start_lock);
    if (!tried)
        start();
    tried = true;
    lock_release(&pager.start_lock);
    sys_set_signal_mask(mask);
    return pager_range.bytes != 0;
}

bool pager_may_spill(const void *address)
{
    if (!pager_owns(address))
        return false;
    uint64_t mask = pager_enter(); /* standing aside restores everything under the lock */
    bool may = !pager.disabled;
    pager_leave(mask);
    return may;
}

void pager_disable(enum disable_reason reason)
{
    uint64_t mask = pager_enter();
    if (!pager.disabled) {
        disable_paging(reason, 0);
        for (uint32_t i = 0; pager.backend && i < pager.chunk_count; i++)
            fault_restore_chunk(&pager.chunks[i]);
        reclaim_free_frames(UINT64_MAX);
    }
    pager_leave(mask);
}
