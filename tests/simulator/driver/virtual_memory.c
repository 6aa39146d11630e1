/* The virtual memory API: handles, reservations and mappings. */
#include "simulator/driver/ranges.h"

#include <stdlib.h>

static struct memory *handles;

static CUresult check_properties(const CUmemAllocationProp *properties)
{
    REQUIRE(properties && properties->type == CU_MEM_ALLOCATION_TYPE_PINNED,
            CUDA_ERROR_INVALID_VALUE);
    CUmemLocation location = properties->location;
    if (location.type == CU_MEM_LOCATION_TYPE_DEVICE)
        return is_device(location.id) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
    bool any_node = location.type == CU_MEM_LOCATION_TYPE_HOST;
    if (!any_node && setting("SIM_NUMA_CRASHES", 0))
        abort();
    REQUIRE(supports_host_location(location.type), CUDA_ERROR_INVALID_VALUE);
    REQUIRE(any_node ? !properties->requestedHandleTypes
                     : location.id == (int)setting("SIM_NUMA_NODE", 0),
            CUDA_ERROR_INVALID_VALUE);
    REQUIRE(!(properties->requestedHandleTypes & CU_MEM_HANDLE_TYPE_FABRIC) &&
                !properties->allocFlags.gpuDirectRDMACapable &&
                !properties->allocFlags.compressionType,
            CUDA_ERROR_INVALID_VALUE);
    return CUDA_SUCCESS;
}

CUresult cuMemGetAllocationGranularity(size_t *bytes, const CUmemAllocationProp *properties,
                                       CUmemAllocationGranularity_flags which)
{
    (void)which;
    ENTER();
    REQUIRE(!check_properties(properties), check_properties(properties));
    *bytes = GRANULE;
    return CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t bytes,
                     const CUmemAllocationProp *properties, unsigned long long flags)
{
    ENTER();
    REQUIRE(!check_properties(properties), check_properties(properties));
    REQUIRE(handle && bytes && bytes % GRANULE == 0 && !flags, CUDA_ERROR_INVALID_VALUE);
    int location = properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE
                       ? properties->location.id
                       : ON_HOST;
    REQUIRE(location != ON_HOST || !setting_is("SIM_HOST_VMM", "blocked"),
            CUDA_ERROR_INVALID_VALUE);
    REQUIRE(memory_take_room(location, bytes), CUDA_ERROR_OUT_OF_MEMORY);
    handles = memory_new(
        (struct memory){.size = bytes, .location = location, .handles = 1, .next_handle = handles});
    *handle = (uintptr_t)handles;
    return CUDA_SUCCESS;
}

static struct memory **link_to(CUmemGenericAllocationHandle handle)
{
    struct memory **link = &handles;
    while (*link && (uintptr_t)*link != handle)
        link = &(*link)->next_handle;
    return link;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
    ENTER();
    struct memory **link = link_to(handle);
    struct memory *memory = *link;
    REQUIRE(memory, CUDA_ERROR_INVALID_VALUE);
    if (--memory->handles == 0)
        *link = memory->next_handle;
    memory_drop(memory);
    return CUDA_SUCCESS;
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *address)
{
    ENTER();
    struct range *range = range_overlapping((CUdeviceptr)address, 1, false);
    REQUIRE(range && range->kind == MAPPING, CUDA_ERROR_INVALID_VALUE);
    if (range->memory->handles++ == 0) {
        range->memory->next_handle = handles;
        handles = range->memory;
    }
    *handle = (uintptr_t)range->memory;
    return CUDA_SUCCESS;
}

/* Nobody imports it, so the descriptor is only a number. */
CUresult cuMemExportToShareableHandle(void *shared, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType type, unsigned long long flags)
{
    ENTER();
    REQUIRE(shared && *link_to(handle) && type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR &&
                !flags,
            CUDA_ERROR_INVALID_VALUE);
    *(int *)shared = -1;
    return CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr *address, size_t bytes, size_t alignment, CUdeviceptr hint,
                             unsigned long long flags)
{
    (void)hint;
    ENTER();
    REQUIRE(bytes && bytes % GRANULE == 0 && alignment <= GRANULE && !flags,
            CUDA_ERROR_INVALID_VALUE);
    *address = range_add(
        (struct range){.kind = RESERVATION, .start = range_new_addresses(bytes), .size = bytes});
    return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t bytes)
{
    ENTER();
    struct range *range = range_starting_at(address, RESERVATION);
    REQUIRE(range && range->size == bytes && !range_overlapping(address, bytes, false),
            CUDA_ERROR_INVALID_VALUE);
    range_remove(range);
    return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr address, size_t bytes, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags)
{
    ENTER();
    struct memory *memory = *link_to(handle);
    struct range *reserved = range_overlapping(address, 1, true);
    REQUIRE(memory && bytes == memory->size && !offset && !flags && address % GRANULE == 0,
            CUDA_ERROR_INVALID_VALUE);
    REQUIRE(reserved && address + bytes <= reserved->start + reserved->size &&
                !range_overlapping(address, bytes, false),
            CUDA_ERROR_INVALID_VALUE);
    range_add((struct range){.kind = MAPPING, .start = address, .size = bytes, .memory = memory});
    return CUDA_SUCCESS;
}

static bool is_whole_mappings(CUdeviceptr address, size_t bytes)
{
    CUdeviceptr at = address;
    for (struct range *range; at < address + bytes && (range = range_starting_at(at, MAPPING));)
        at += range->size;
    return bytes && at == address + bytes;
}

/* Does not wait for work that uses the range. */
CUresult cuMemUnmap(CUdeviceptr address, size_t bytes)
{
    ENTER();
    REQUIRE(is_whole_mappings(address, bytes), CUDA_ERROR_INVALID_VALUE);
    for (struct range *range; (range = range_overlapping(address, bytes, false));)
        range_remove(range);
    return CUDA_SUCCESS;
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t bytes, const CUmemAccessDesc *grants,
                        size_t count)
{
    ENTER();
    REQUIRE(is_whole_mappings(address, bytes) && grants && count, CUDA_ERROR_INVALID_VALUE);
    for (CUdeviceptr at = address; at < address + bytes;) {
        struct range *range = range_starting_at(at, MAPPING);
        for (size_t i = 0; i < count; i++) {
            int device = grants[i].location.id;
            int owner = range->memory->location;
            REQUIRE(grants[i].location.type == CU_MEM_LOCATION_TYPE_DEVICE && is_device(device),
                    CUDA_ERROR_INVALID_DEVICE);
            REQUIRE(owner == ON_HOST || owner == device || !setting("SIM_NO_PEERS", 0),
                    CUDA_ERROR_INVALID_DEVICE);
            range->access |= 1U << device;
        }
        at += range->size;
    }
    return CUDA_SUCCESS;
}
