#include "runtime/gpu/freeing.h"

#include "base/lock.h"
#include "base/sys.h"
#include "runtime/gpu/cache/refusals.h"
#include "runtime/gpu/cache/segments.h"
#include "runtime/gpu/driver/captures.h"
#include "runtime/gpu/memory/backing.h"
#include "runtime/gpu/memory/virtual_memory.h"

#include <stdlib.h>
#include <sys/queue.h>

struct postponed {
    struct allocation allocation;
    LIST_ENTRY(postponed) link;
};

static struct lock lock = {.rank = RANK_GPU_TABLE};
static LIST_HEAD(, postponed) postponed;

static void postpone(const struct allocation *allocation)
{
    struct postponed *node = malloc(sizeof *node);
    CHECK(node);
    lock_acquire(&lock);
    node->allocation = *allocation;
    LIST_INSERT_HEAD(&postponed, node, link);
    lock_release(&lock);
}

/* Any one of `context`, or of any context if that is NULL. */
static bool take_postponed(CUcontext context, struct allocation *allocation)
{
    lock_acquire(&lock);
    struct postponed *node = LIST_FIRST(&postponed);
    while (node && context && node->allocation.context != context)
        node = LIST_NEXT(node, link);
    bool found = node != NULL;
    if (found) {
        *allocation = node->allocation;
        LIST_REMOVE(node, link);
        free(node);
    }
    lock_release(&lock);
    return found;
}

/* Refunds the device for a record that has been taken, or puts that back if freeing has failed. */
static CUresult settle(const struct allocation *allocation, CUresult result)
{
    if (result == CUDA_SUCCESS)
        allocation_refund_device(allocation);
    else
        allocations_add(allocation);
    return result;
}

/* Unlike cuMemFree, the calls that free host memory need not wait for the work that uses it. */
static CUresult wait_and_free(const struct allocation *allocation)
{
    struct driver_scope scope = driver_enter(allocation->context);
    CUresult result = driver.cuCtxSynchronize();
    if (result == CUDA_SUCCESS) {
        devices_synchronise_others(allocation->context);
        if (allocation->backing == BACKING_SPLIT)
            virtual_memory_destroy_split(allocation);
        spares_add(backing_of(allocation));
    }
    driver_leave(scope);
    return settle(allocation, result);
}

void freeing_catch_up(void)
{
    if (!captures_hold_off())
        return;
    for (struct allocation allocation; take_postponed(NULL, &allocation);)
        wait_and_free(&allocation);
    captures_allow();
}

/* Waiting for a context breaks every capture in it, whatever the thread's capture mode. */
static CUresult free_host_backed(const struct allocation *allocation)
{
    if (!captures_hold_off()) {
        postpone(allocation);
        freeing_catch_up(); /* the capture may have ended meanwhile */
        return CUDA_SUCCESS;
    }
    CUresult result = wait_and_free(allocation);
    captures_allow();
    return result;
}

CUresult freeing_now(CUdeviceptr address)
{
    struct allocation allocation;
    if (!allocations_take(address, &allocation))
        return DRIVER(cuMemFree_v2, address);
    if (allocation.is_segment)
        segments_remove(address, 1);
    refusals_note_free(allocation.asked_bytes);
    return allocation.host_bytes ? free_host_backed(&allocation)
                                 : settle(&allocation, DRIVER(cuMemFree_v2, address));
}

CUresult freeing_in_order(CUdeviceptr address, CUstream stream)
{
    struct allocation allocation;
    if (!allocations_take(address, &allocation))
        return DRIVER(cuMemFreeAsync, address, stream);
    if (!allocation.host_bytes)
        return settle(&allocation, DRIVER(cuMemFreeAsync, address, stream));
    if (captures_include(stream)) /* a graph can free only what a graph has allocated */
        return settle(&allocation, CUDA_ERROR_INVALID_VALUE);
    /* A relocated tensor's stream is ours, and not the one on which the job has used it. */
    if (allocation.backing == BACKING_SPLIT || allocation.relocated)
        return free_host_backed(&allocation);
    return settle(&allocation, spares_add_in_order(backing_of(&allocation), stream));
}

void freeing_forget_context(CUcontext context)
{
    for (struct allocation allocation;
         allocations_take_from(context, &allocation) || take_postponed(context, &allocation);) {
        segments_remove(allocation.key, 1);
        if (allocation.backing == BACKING_SPLIT) {
            virtual_memory_destroy_split(&allocation);
            DRIVER(cuMemRelease, allocation.tail);
        }
        allocation_refund(&allocation);
    }
    spares_forget_context(context);
}
