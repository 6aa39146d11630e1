#include "runtime/gpu/memory/allocations.h"

#include "base/lock.h"
#include "base/sys.h"
#include "runtime/attribution/attribution.h"
#include "runtime/gpu/driver/ranges.h"
#include "runtime/gpu/memory/host_memory.h"

#include <stdlib.h>
#include <sys/queue.h>

struct node {
    struct range range;
    struct allocation allocation;
    LIST_ENTRY(node) link;
};

static struct lock lock = {.rank = RANK_GPU_TABLE};
static struct ranges by_address, host_by_address;
static LIST_HEAD(, node) all;

void allocation_post_event(const struct allocation *allocation, bool with_caller)
{
    uint64_t bytes = allocation->device_bytes + allocation->host_bytes;
    if (bytes < MIN_TRACKED_BYTES)
        return;
    void *callers[CALLERS_KEPT];
    post_allocation_event(EVENT_ALLOCATED, device_place(allocation->device), allocation->key, bytes,
                          with_caller ? framework_callers(callers) : NULL);
}

void allocation_refund_device(const struct allocation *allocation)
{
    if (allocation->device_bytes + allocation->host_bytes >= MIN_TRACKED_BYTES)
        post_event(EVENT_FREED, device_place(allocation->device), allocation->key, 0);
    device_refund(allocation->device, allocation->device_bytes);
}

void allocation_refund(const struct allocation *allocation)
{
    allocation_refund_device(allocation);
    host_memory_refund(allocation->host_bytes, allocation->reservation);
}

void allocation_count(const struct allocation *allocation, int sign)
{
    struct device *device = allocation->device;
    uint64_t in_host = (uint64_t)sign * allocation->host_bytes;
    *(allocation->relocated ? &device->relocated : &device->given_in_host) += in_host;
    if (allocation->framework == FRAMEWORK_CUPY)
        device->in_other_caches += in_host;
    if (allocation->framework == FRAMEWORK_PYTORCH)
        device->torch_on_device += (uint64_t)sign * allocation->device_bytes;
}

static void take_node(struct node *node, struct allocation *allocation)
{
    *allocation = node->allocation;
    allocation_count(allocation, -1);
    ranges_remove(&by_address, &node->range);
    if (allocation->host_bytes)
        ranges_remove(&host_by_address, &node->range);
    LIST_REMOVE(node, link);
    free(node);
}

void allocations_add(const struct allocation *allocation)
{
    /* The driver packs small allocations, so only host-backed ones have a size that we know. */
    uint64_t bytes = allocation->host_bytes ? allocation->device_bytes + allocation->host_bytes : 1;
    struct node *node = malloc(sizeof *node);
    CHECK(node);
    *node = (struct node){.range = {allocation->key, bytes}, .allocation = *allocation};
    lock_acquire(&lock);
    /* Freed in a way that we do not see, such as by a graph or with its pool. */
    for (struct node *stale; (stale = ranges_find(&by_address, allocation->key, bytes));) {
        struct allocation gone;
        take_node(stale, &gone);
        allocation_refund(&gone);
    }
    allocation_count(allocation, 1);
    ranges_add(&by_address, &node->range);
    if (allocation->host_bytes)
        ranges_add(&host_by_address, &node->range);
    LIST_INSERT_HEAD(&all, node, link);
    lock_release(&lock);
}

bool allocations_take(CUdeviceptr address, struct allocation *allocation)
{
    lock_acquire(&lock);
    struct node *node = ranges_find(&by_address, address, 1);
    bool found = node && node->range.start == address;
    if (found)
        take_node(node, allocation);
    lock_release(&lock);
    return found;
}

bool allocations_take_from(CUcontext context, struct allocation *allocation)
{
    lock_acquire(&lock);
    struct node *node = LIST_FIRST(&all);
    while (node && node->allocation.context != context)
        node = LIST_NEXT(node, link);
    bool found = node != NULL;
    if (found)
        take_node(node, allocation);
    lock_release(&lock);
    return found;
}

struct allocation *allocations_list_split(size_t *count)
{
    struct allocation *list = NULL;
    *count = 0;
    lock_acquire(&lock);
    const struct node *node;
    LIST_FOREACH (node, &all, link) {
        if (node->allocation.backing != BACKING_SPLIT)
            continue;
        struct allocation *longer = reallocarray(list, *count + 1, sizeof *list);
        CHECK(longer);
        list = longer;
        list[(*count)++] = node->allocation;
    }
    lock_release(&lock);
    return list;
}

uint64_t allocations_host_bytes(CUdeviceptr address, uint64_t bytes)
{
    struct allocation found;
    if (!allocations_find_host_backed(address, &found))
        return 0;
    return sub_sat(address + bytes, max_u64(address, found.key + found.device_bytes));
}

bool allocations_find_host_backed(CUdeviceptr address, struct allocation *allocation)
{
    lock_acquire(&lock);
    const struct node *node = ranges_find(&host_by_address, address, 1);
    if (node)
        *allocation = node->allocation;
    lock_release(&lock);
    return node != NULL;
}
