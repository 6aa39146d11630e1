#include "runtime/gpu/memory/spares.h"

#include "base/lock.h"
#include "base/sys.h"
#include "job/tuning.h"
#include "runtime/gpu/driver/captures.h"
#include "runtime/gpu/memory/host_memory.h"

#include <stdlib.h>
#include <sys/queue.h>

struct kept {
    struct spare spare;
    CUevent last_use;        /* NULL if there is none to wait for, or its context has gone */
    CUcontext event_context; /* the stream's, which need not be the allocation's */
    uint64_t freed_at;
    LIST_ENTRY(kept) link;
};

static struct lock lock = {.rank = RANK_GPU_TABLE};
static LIST_HEAD(, kept) list; /* the newest first */
static atomic_size_t count;    /* lets the common case skip the lock */
static _Atomic uint64_t unpinned_at, turns;

static void put(struct kept *kept)
{
    lock_acquire(&lock);
    LIST_INSERT_HEAD(&list, kept, link);
    count++;
    lock_release(&lock);
}

/* Takes out the smallest that suits. */
static struct kept *take(bool (*suits)(const struct kept *, const void *), const void *wanted)
{
    if (count == 0)
        return NULL;
    lock_acquire(&lock);
    struct kept *best = NULL;
    struct kept *kept;
    LIST_FOREACH (kept, &list, link)
        if (suits(kept, wanted) && (!best || kept->spare.bytes < best->spare.bytes))
            best = kept;
    if (best) {
        LIST_REMOVE(best, link);
        count--;
    }
    lock_release(&lock);
    return best;
}

static void destroy(struct kept *kept)
{
    if (kept->last_use)
        DRIVER(cuEventDestroy_v2, kept->last_use);
    free(kept);
}

static void unpin(struct spare spare)
{
    struct driver_scope scope = driver_enter(spare.context);
    if (spare.backing == BACKING_PINNED)
        DRIVER(cuMemFreeHost, (void *)spare.key);
    else
        DRIVER(cuMemRelease, spare.key);
    driver_leave(scope);
    host_memory_refund(spare.bytes, spare.reservation);
    unpinned_at = sys_now();
}

void spares_note_pinning(void)
{
    uint64_t at = atomic_exchange(&unpinned_at, 0);
    if (at)
        turns = sys_now() - at < SPARES_KEPT_IN_A_CYCLE ? turns + 1 : 0;
}

static struct kept *new_kept(struct spare spare)
{
    struct kept *kept = malloc(sizeof *kept);
    CHECK(kept);
    *kept = (struct kept){.spare = spare, .freed_at = sys_now()};
    return kept;
}

void spares_add(struct spare spare)
{
    if (turns >= TURNS_OF_A_CYCLE)
        put(new_kept(spare));
    else
        unpin(spare);
}

CUresult spares_add_in_order(struct spare spare, CUstream stream)
{
    struct kept *kept = new_kept(spare);
    CUresult result = DRIVER(cuStreamGetCtx, stream, &kept->event_context);
    struct driver_scope scope = driver_enter(kept->event_context);
    if (result == CUDA_SUCCESS)
        result = DRIVER(cuEventCreate, &kept->last_use, CU_EVENT_DISABLE_TIMING);
    if (result == CUDA_SUCCESS)
        result = DRIVER(cuEventRecord, kept->last_use, stream);
    driver_leave(scope);
    if (result == CUDA_SUCCESS)
        put(kept);
    else
        destroy(kept);
    return result;
}

struct wanted {
    struct spare like;
    uint64_t max_bytes;
    bool can_wait;
};

static bool is_wanted(const struct kept *kept, const void *context)
{
    const struct wanted *wanted = context;
    const struct spare *spare = &kept->spare;
    return spare->backing == wanted->like.backing && spare->device == wanted->like.device &&
           spare->context == wanted->like.context &&
           spare->is_exportable == wanted->like.is_exportable &&
           spare->bytes >= wanted->like.bytes && spare->bytes <= wanted->max_bytes &&
           (wanted->can_wait || !kept->last_use);
}

bool spares_take(struct spare *spare, uint64_t max_bytes, const CUstream *stream)
{
    struct kept *kept = take(is_wanted, &(struct wanted){*spare, max_bytes, stream != NULL});
    if (!kept)
        return false;
    if (stream && kept->last_use &&
        DRIVER(cuStreamWaitEvent, *stream, kept->last_use, 0) != CUDA_SUCCESS) {
        put(kept);
        return false;
    }
    *spare = kept->spare;
    destroy(kept);
    return true;
}

static uint64_t expiry(void)
{
    return sub_sat(sys_now(),
                   turns >= TURNS_OF_A_CYCLE ? SPARES_KEPT_IN_A_CYCLE : SPARES_KEPT_BRIEFLY);
}

static bool was_freed_before(const struct kept *kept, const void *time)
{
    return kept->freed_at < *(const uint64_t *)time;
}

bool spares_have_expired(void)
{
    uint64_t before = expiry();
    bool found = false;
    lock_acquire(&lock);
    const struct kept *kept;
    LIST_FOREACH (kept, &list, link)
        found |= was_freed_before(kept, &before);
    lock_release(&lock);
    return found;
}

static bool is_finished_with(const struct kept *kept, bool waiting)
{
    if (!kept->last_use)
        return true;
    struct driver_scope scope = driver_enter(kept->spare.context);
    CUresult result =
        waiting ? DRIVER(cuEventSynchronize, kept->last_use) : DRIVER(cuEventQuery, kept->last_use);
    driver_leave(scope);
    return result == CUDA_SUCCESS;
}

bool spares_free(bool all)
{
    /* Unpinning may wait for the context, which would break a capture. */
    if (count == 0 || !captures_hold_off())
        return false;
    uint64_t before = all ? UINT64_MAX : expiry();
    bool freed = false;
    for (struct kept *kept; (kept = take(was_freed_before, &before)); freed = true) {
        if (!is_finished_with(kept, all)) {
            put(kept);
            break;
        }
        unpin(kept->spare);
        destroy(kept);
    }
    captures_allow();
    return freed;
}

static bool is_of_context(const struct kept *kept, const void *context)
{
    return kept->spare.context == context;
}

void spares_forget_context(CUcontext context)
{
    lock_acquire(&lock);
    struct kept *each;
    LIST_FOREACH (each, &list, link)
        if (each->event_context == context)
            each->last_use = NULL;
    lock_release(&lock);
    for (struct kept *kept; (kept = take(is_of_context, context));) {
        host_memory_refund(kept->spare.bytes, kept->spare.reservation);
        destroy(kept);
    }
    spares_free(true);
}
