#include "runtime/gpu/memory/spares.h"

#include "base/sys.h"
#include "runtime/gpu/driver/captures.h"
#include "runtime/gpu/memory/host_memory.h"

#include <pthread.h>
#include <stdlib.h>

#define KEPT_BRIEFLY SECOND
#define KEPT_IN_A_CYCLE (60 * SECOND)

/* Times that pinning has followed unpinning, after which the job is taken to be in a cycle. */
enum { TURNS_OF_A_CYCLE = 2 };

struct entry {
    struct spare spare;
    CUevent last_use;        /* NULL if there is none to wait for, or its context has gone */
    CUcontext event_context; /* the stream's, which need not be the allocation's */
    uint64_t freed_at;
    struct entry *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct entry *list;  /* the newest first */
static atomic_size_t count; /* lets the common case skip the lock */
static _Atomic uint64_t unpinned_at, turns;

static void put(struct entry *entry)
{
    pthread_mutex_lock(&lock);
    entry->next = list;
    list = entry;
    count++;
    pthread_mutex_unlock(&lock);
}

/* Takes out the smallest that suits. */
static struct entry *take(bool (*suits)(const struct entry *, const void *), const void *wanted)
{
    if (count == 0)
        return NULL;
    pthread_mutex_lock(&lock);
    struct entry **best = NULL;
    for (struct entry **link = &list; *link; link = &(*link)->next)
        if (suits(*link, wanted) && (!best || (*link)->spare.bytes < (*best)->spare.bytes))
            best = link;
    struct entry *entry = best ? *best : NULL;
    if (entry) {
        *best = entry->next;
        count--;
    }
    pthread_mutex_unlock(&lock);
    return entry;
}

static void destroy(struct entry *entry)
{
    if (entry->last_use)
        DRIVER(cuEventDestroy_v2, entry->last_use);
    free(entry);
}

static void unpin(struct spare spare)
{
    struct driver_visit visit = driver_enter(spare.context);
    if (spare.backing == BACKING_PINNED)
        DRIVER(cuMemFreeHost, (void *)spare.key);
    else
        DRIVER(cuMemRelease, spare.key);
    driver_leave(visit);
    host_memory_refund(spare.bytes, spare.unseen);
    unpinned_at = sys_now();
}

void spares_note_pinning(void)
{
    uint64_t at = atomic_exchange(&unpinned_at, 0);
    if (at)
        turns = sys_now() - at < KEPT_IN_A_CYCLE ? turns + 1 : 0;
}

static struct entry *new_entry(struct spare spare)
{
    struct entry *entry = malloc(sizeof *entry);
    CHECK(entry);
    *entry = (struct entry){.spare = spare, .freed_at = sys_now()};
    return entry;
}

void spares_add(struct spare spare)
{
    if (turns >= TURNS_OF_A_CYCLE)
        put(new_entry(spare));
    else
        unpin(spare);
}

CUresult spares_add_in_order(struct spare spare, CUstream stream)
{
    struct entry *entry = new_entry(spare);
    CUresult result = DRIVER(cuStreamGetCtx, stream, &entry->event_context);
    struct driver_visit visit = driver_enter(entry->event_context);
    if (result == CUDA_SUCCESS)
        result = DRIVER(cuEventCreate, &entry->last_use, CU_EVENT_DISABLE_TIMING);
    if (result == CUDA_SUCCESS)
        result = DRIVER(cuEventRecord, entry->last_use, stream);
    driver_leave(visit);
    if (result == CUDA_SUCCESS)
        put(entry);
    else
        destroy(entry);
    return result;
}

struct wanted {
    struct spare like;
    uint64_t most_bytes;
    bool can_wait;
};

static bool is_wanted(const struct entry *entry, const void *context)
{
    const struct wanted *wanted = context;
    const struct spare *spare = &entry->spare;
    return spare->backing == wanted->like.backing && spare->device == wanted->like.device &&
           spare->context == wanted->like.context &&
           spare->is_exportable == wanted->like.is_exportable &&
           spare->bytes >= wanted->like.bytes && spare->bytes <= wanted->most_bytes &&
           (wanted->can_wait || !entry->last_use);
}

bool spares_take(struct spare *spare, uint64_t most_bytes, const CUstream *stream)
{
    struct entry *entry = take(is_wanted, &(struct wanted){*spare, most_bytes, stream != NULL});
    if (!entry)
        return false;
    if (stream && entry->last_use &&
        DRIVER(cuStreamWaitEvent, *stream, entry->last_use, 0) != CUDA_SUCCESS) {
        put(entry);
        return false;
    }
    *spare = entry->spare;
    destroy(entry);
    return true;
}

static uint64_t expiry(void)
{
    return minus(sys_now(), turns >= TURNS_OF_A_CYCLE ? KEPT_IN_A_CYCLE : KEPT_BRIEFLY);
}

static bool was_freed_before(const struct entry *entry, const void *time)
{
    return entry->freed_at < *(const uint64_t *)time;
}

bool spares_have_expired(void)
{
    uint64_t before = expiry();
    bool found = false;
    pthread_mutex_lock(&lock);
    for (const struct entry *entry = list; entry && !found; entry = entry->next)
        found = was_freed_before(entry, &before);
    pthread_mutex_unlock(&lock);
    return found;
}

static bool is_finished_with(const struct entry *entry, bool waiting)
{
    if (!entry->last_use)
        return true;
    struct driver_visit visit = driver_enter(entry->spare.context);
    CUresult result = waiting ? DRIVER(cuEventSynchronize, entry->last_use)
                              : DRIVER(cuEventQuery, entry->last_use);
    driver_leave(visit);
    return result == CUDA_SUCCESS;
}

bool spares_free(bool all)
{
    /* Unpinning may wait for the context, which would break a capture. */
    if (count == 0 || !captures_hold_off())
        return false;
    uint64_t before = all ? UINT64_MAX : expiry();
    bool freed = false;
    for (struct entry *entry; (entry = take(was_freed_before, &before)); freed = true) {
        if (!is_finished_with(entry, all)) {
            put(entry);
            break;
        }
        unpin(entry->spare);
        destroy(entry);
    }
    captures_allow();
    return freed;
}

static bool is_of_context(const struct entry *entry, const void *context)
{
    return entry->spare.context == context;
}

void spares_forget_context(CUcontext context)
{
    pthread_mutex_lock(&lock);
    for (struct entry *entry = list; entry; entry = entry->next)
        if (entry->event_context == context)
            entry->last_use = NULL;
    pthread_mutex_unlock(&lock);
    for (struct entry *entry; (entry = take(is_of_context, context));) {
        host_memory_refund(entry->spare.bytes, entry->spare.unseen);
        destroy(entry);
    }
    spares_free(true);
}
