#include "runtime/gpu/handles.h"

#include "base/lock.h"
#include "base/sys.h"
#include "runtime/gpu/cache/refusals.h"
#include "runtime/gpu/cache/segments.h"
#include "runtime/gpu/driver/captures.h"
#include "runtime/gpu/driver/ranges.h"
#include "runtime/gpu/memory/backing.h"
#include "runtime/gpu/memory/host_memory.h"

#include <stdlib.h>

struct handle {
    struct range range; /* just its value */
    struct allocation allocation;
    unsigned references, mappings;
    bool was_mapped, was_exported;
    struct handle *next_unused;
};

struct mapping {
    struct range range;
    struct handle *handle;
};

static struct lock lock = {.rank = RANK_GPU_TABLE};
static struct ranges handles, mappings;

void handles_add(const struct allocation *allocation)
{
    struct handle *added = malloc(sizeof *added);
    CHECK(added);
    *added = (struct handle){{allocation->key, 1}, *allocation, .references = 1};
    lock_acquire(&lock);
    allocation_count(allocation, 1);
    ranges_add(&handles, &added->range);
    lock_release(&lock);
}

/* The driver's one reference to such a handle is ours, and the job's are only counted here. */
static bool is_kept_by_us(const struct handle *handle)
{
    return handle && handle->allocation.backing == BACKING_HOST_VMM;
}

static void take_if_unused(struct handle *handle, struct handle **unused)
{
    if (handle->references || handle->mappings)
        return;
    ranges_remove(&handles, &handle->range);
    allocation_count(&handle->allocation, -1);
    handle->next_unused = *unused;
    *unused = handle;
}

static void dispose_of(struct handle *unused)
{
    for (struct handle *next; unused; unused = next) {
        const struct allocation *allocation = &unused->allocation;
        next = unused->next_unused;
        allocation_refund_device(allocation);
        if (unused->was_mapped)
            refusals_note_free(allocation->asked_bytes);
        if (allocation->host_bytes && unused->was_exported) { /* its importer may still use it */
            DRIVER(cuMemRelease, allocation->key);
            host_memory_refund(allocation->host_bytes, allocation->reservation);
        } else if (allocation->host_bytes) {
            spares_add(backing_of(allocation));
        }
        free(unused);
    }
}

CUresult handles_retain(CUmemGenericAllocationHandle *handle, void *address)
{
    CUresult result = DRIVER(cuMemRetainAllocationHandle, handle, address);
    if (result != CUDA_SUCCESS)
        return result;
    lock_acquire(&lock);
    struct handle *known = ranges_find(&handles, *handle, 1);
    bool is_ours = is_kept_by_us(known);
    if (known)
        known->references++;
    lock_release(&lock);
    return is_ours ? DRIVER(cuMemRelease, *handle) : result;
}

CUresult handles_release(CUmemGenericAllocationHandle handle)
{
    struct handle *unused = NULL;
    lock_acquire(&lock);
    struct handle *known = ranges_find(&handles, handle, 1);
    bool is_ours = is_kept_by_us(known);
    bool is_held = known && known->references;
    if (is_held) {
        known->references--;
        take_if_unused(known, &unused);
    }
    lock_release(&lock);
    CUresult result = !is_ours  ? DRIVER(cuMemRelease, handle)
                      : is_held ? CUDA_SUCCESS
                                : CUDA_ERROR_INVALID_VALUE;
    dispose_of(unused);
    return result;
}

static CUresult map_head_and_tail(CUdeviceptr address, uint64_t bytes,
                                  const struct allocation *allocation)
{
    bool reversed = allocation->is_reversed;
    uint64_t lower = min_u64(bytes, reversed ? allocation->host_bytes : allocation->device_bytes);
    CUresult result =
        DRIVER(cuMemMap, address, lower, 0, reversed ? allocation->tail : allocation->key, 0);
    if (result != CUDA_SUCCESS || lower == bytes)
        return result;
    result = DRIVER(cuMemMap, address + lower, bytes - lower, 0,
                    reversed ? allocation->key : allocation->tail, 0);
    if (result != CUDA_SUCCESS)
        DRIVER(cuMemUnmap, address, lower);
    return result;
}

CUresult handles_map(CUdeviceptr address, uint64_t bytes, CUmemGenericAllocationHandle handle)
{
    lock_acquire(&lock);
    struct handle *known = ranges_find(&handles, handle, 1); /* the caller's reference keeps it */
    lock_release(&lock);
    CUresult result = known && known->allocation.backing == BACKING_SPLIT
                          ? map_head_and_tail(address, bytes, &known->allocation)
                          : DRIVER(cuMemMap, address, bytes, 0, handle, 0);
    if (result != CUDA_SUCCESS || !known)
        return result;
    struct mapping *mapping = malloc(sizeof *mapping);
    CHECK(mapping);
    *mapping = (struct mapping){{address, bytes}, known};
    if (known->allocation.is_segment)
        segments_add(&known->allocation, address, bytes);
    lock_acquire(&lock);
    known->mappings++;
    known->was_mapped = true;
    ranges_add(&mappings, &mapping->range);
    lock_release(&lock);
    return result;
}

CUresult handles_unmap(CUdeviceptr address, uint64_t bytes)
{
    /* PyTorch has waited for a segment's own stream, and a relocated tensor's is not the job's. */
    if (segments_remove(address, bytes) && captures_hold_off()) {
        devices_synchronise_others(NULL);
        captures_allow();
    }
    struct handle *unused = NULL;
    lock_acquire(&lock);
    for (struct mapping *mapping; bytes && (mapping = ranges_find(&mappings, address, bytes));) {
        ranges_remove(&mappings, &mapping->range);
        mapping->handle->mappings--;
        take_if_unused(mapping->handle, &unused);
        free(mapping);
    }
    lock_release(&lock);
    CUresult result = DRIVER(cuMemUnmap, address, bytes);
    dispose_of(unused);
    return result;
}

bool handles_may_export(CUmemGenericAllocationHandle handle)
{
    lock_acquire(&lock);
    struct handle *known = ranges_find(&handles, handle, 1);
    bool may = !known || known->allocation.backing != BACKING_SPLIT;
    if (known && may)
        known->was_exported = true;
    lock_release(&lock);
    return may;
}

uint64_t handles_host_bytes(CUdeviceptr address, uint64_t bytes)
{
    uint64_t in_host = 0;
    uint64_t end = address + bytes;
    lock_acquire(&lock);
    for (struct mapping *mapping;
         address < end && (mapping = ranges_find(&mappings, address, 1));) {
        const struct allocation *allocation = &mapping->handle->allocation;
        uint64_t host_start =
            mapping->range.start + (allocation->is_reversed ? 0 : allocation->device_bytes);
        uint64_t part_end = min_u64(end, mapping->range.start + mapping->range.bytes);
        in_host += sub_sat(min_u64(part_end, host_start + allocation->host_bytes),
                           max_u64(address, host_start));
        address = part_end;
    }
    lock_release(&lock);
    return in_host;
}
