#include "runtime/pager/startup.h"

#include "runtime/pager/fault.h"
#include "runtime/pager/heap.h"
#include "runtime/pager/io.h"
#include "runtime/pager/reclaim.h"

#include <errno.h>
#include <sys/resource.h>

/* Each of the two heaps has half of the range, and may have to take nearly all blocks. */
enum { RANGE_PER_CAPACITY = 4 };

#define MIN_RANGE_BYTES (4 * GIB)
#define MAX_RANGE_BYTES (8192 * GIB)
#define FRAME_HEADROOM_BYTES GIB

void pager_init(void)
{
    if (budget_join())
        pager_threshold = FIRST_PAGED_BYTES;
    else
        policy->is_disabled = true;
}

/* Best first. */
static const struct {
    enum fault_choice choice;
    const struct fault_backend *backend;
} backends[] = {
    {FAULTS_USERFAULTFD, &backend_userfaultfd},
    {FAULTS_SIGNAL, &backend_signal},
};

/* Starts the chosen back end, or the best one that works. NULL, and why, if none does. */
static const struct fault_backend *backend_start(enum fault_choice choice,
                                                 const struct fault_client *client, int *error)
{
    for (size_t i = 0; i < COUNT_OF(backends); i++) {
        if (choice != FAULTS_PROBE && choice != backends[i].choice)
            continue;
        *error = backends[i].backend->start(client);
        if (*error == 0)
            return backends[i].backend;
    }
    return NULL;
}

/* Visits the reserved range, less the kernel-owned chunks, until a visit fails. */
static int each_own_span(int (*visit)(struct span span))
{
    int error = 0;
    for (uint32_t from = 0, to = pager.kernel_owned.first; from < table->chunk_count && !error;
         from = ++to) {
        while (to < pager.kernel_owned.end && !table->chunks[to].kernel_owned)
            to++;
        if (to >= pager.kernel_owned.end)
            to = table->chunk_count;
        if (to > from)
            error =
                visit((struct span){table->base + from * CHUNK_BYTES, (to - from) * CHUNK_BYTES});
    }
    return error;
}

static bool watch_for_raw_forks(void)
{
    pager.fork_handled = sys_table(PAGE_BYTES);
    if (!pager.fork_handled)
        return false;
    SYS(SYS_madvise, pager.fork_handled, PAGE_BYTES, MADV_WIPEONFORK);
    *pager.fork_handled = true;
    return true;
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
    char *base = sys_reserve(bytes, CHUNK_BYTES);
    return base && page_table_init(table, base, bytes) && heap_init() &&
           frames_init(round_up(capacity + FRAME_HEADROOM_BYTES, CHUNK_BYTES)) &&
           watch_for_raw_forks();
}

static void start(void)
{
    static struct fault_client client = {.serve = fault_serve, .each_own_span = each_own_span};
    const struct fault_backend *backend = NULL;
    int error = -ENOMEM;
    bool reserved = reserve();
    if (reserved) {
        store_init();
        client.blocks = (struct span){table->base, table->chunk_count * CHUNK_BYTES};
        backend = backend_start(job->settings.faults, &client, &error);
    }

    pager_lock();
    pager.backend = backend;
    pager.workers.work = io_work;
    policy_init(policy, &reclaim_hooks, job->settings.ram);
    if (backend) {
        pager_range.start = client.blocks.start;
        pager_range.bytes = client.blocks.bytes;
    } else {
        pager_mark_disabled(reserved ? DISABLED_NO_FAULT_BACKEND : DISABLED_NO_ADDRESS_SPACE,
                            error);
    }
    pager_unlock();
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
