#include "runtime/gpu/memory/virtual_memory.h"

#include "base/lock.h"
#include "base/sys.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { NODE_LIST_BYTES = 256 };

static struct host_support {
    bool probed;
    CUmemLocation location;
    uint64_t granule;
} support[MAX_ORDINALS];

static CUmemAllocationProp properties_at(CUmemLocation location)
{
    return (CUmemAllocationProp){.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = location};
}

static CUmemLocation on_device(CUdevice ordinal)
{
    return (CUmemLocation){CU_MEM_LOCATION_TYPE_DEVICE, ordinal};
}

static uint64_t granule_at(CUmemLocation location)
{
    CUmemAllocationProp properties = properties_at(location);
    size_t bytes = 0;
    DRIVER(cuMemGetAllocationGranularity, &bytes, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
    return bytes;
}

/* The mapping keeps the memory alive, so the handle is released at once. */
static bool map_new(CUdeviceptr address, uint64_t bytes, CUmemLocation location)
{
    CUmemAllocationProp properties = properties_at(location);
    CUmemGenericAllocationHandle handle = 0;
    if (DRIVER(cuMemCreate, &handle, bytes, &properties, 0) != CUDA_SUCCESS)
        return false;
    CUresult result = DRIVER(cuMemMap, address, bytes, 0, handle, 0);
    DRIVER(cuMemRelease, handle);
    return result == CUDA_SUCCESS;
}

static bool grant(CUdeviceptr address, uint64_t bytes, CUdevice ordinal)
{
    CUmemAccessDesc access = {on_device(ordinal), CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    return DRIVER(cuMemSetAccess, address, bytes, &access, 1) == CUDA_SUCCESS;
}

/* The attribute is not enough: a container can forbid the NUMA calls that the driver makes. */
static bool try_location(struct host_support *host, CUdevice ordinal, CUmemLocation location)
{
    uint64_t host_granule = granule_at(location);
    uint64_t granule = max_u64(host_granule, granule_at(on_device(ordinal)));
    CUdeviceptr address = 0;
    if (!host_granule ||
        DRIVER(cuMemAddressReserve, &address, granule, granule, 0, 0) != CUDA_SUCCESS)
        return false;
    if (map_new(address, granule, location)) {
        if (grant(address, granule, ordinal)) {
            host->location = location;
            host->granule = granule;
        }
        DRIVER(cuMemUnmap, address, granule);
    }
    DRIVER(cuMemAddressFree, address, granule);
    return host->granule != 0;
}

static bool read_node_list(const char *path, char list[NODE_LIST_BYTES])
{
    FILE *file = fopen(path, "re");
    bool read = file && fgets(list, NODE_LIST_BYTES, file);
    if (file)
        (void)fclose(file);
    return read;
}

/* Where a node lacks processors or memory, asking the driver for a node's memory can crash it. */
static bool are_nodes_even(void)
{
    char with_processors[NODE_LIST_BYTES];
    char with_memory[NODE_LIST_BYTES];
    return !read_node_list("/sys/devices/system/node/has_cpu", with_processors) ||
           !read_node_list("/sys/devices/system/node/has_memory", with_memory) ||
           strcmp(with_processors, with_memory) == 0;
}

static void probe(struct host_support *host, CUdevice ordinal)
{
    if (!driver_attribute(ordinal, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED) ||
        (driver_attribute(ordinal, CU_DEVICE_ATTRIBUTE_HOST_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED) &&
         try_location(host, ordinal, (CUmemLocation){CU_MEM_LOCATION_TYPE_HOST, 0})))
        return;
    /* Drivers had NUMA locations before they had the attribute that announces them. */
    int node = driver_attribute(ordinal, CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID);
    if (are_nodes_even())
        try_location(host, ordinal,
                     (CUmemLocation){CU_MEM_LOCATION_TYPE_HOST_NUMA, node < 0 ? 0 : node});
}

uint64_t virtual_memory_granule(const struct device *device)
{
    static struct lock lock = {.rank = RANK_VIRTUAL_MEMORY_PROBE};
    struct host_support *host = &support[device->ordinal];
    lock_acquire(&lock);
    if (!host->probed)
        probe(host, device->ordinal);
    host->probed = true;
    lock_release(&lock);
    return host->granule;
}

bool virtual_memory_create_on_host(const struct device *device, uint64_t bytes, bool is_exportable,
                                   uint64_t *handle)
{
    /* Compression, RDMA and fabric handles are the device's. A descriptor may be had here too. */
    CUmemAllocationProp properties = properties_at(support[device->ordinal].location);
    CUmemGenericAllocationHandle made = 0;
    if (is_exportable && properties.location.type == CU_MEM_LOCATION_TYPE_HOST_NUMA)
        properties.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    CUresult result = DRIVER(cuMemCreate, &made, bytes, &properties, 0);
    if (result != CUDA_SUCCESS && properties.requestedHandleTypes) {
        properties.requestedHandleTypes = CU_MEM_HANDLE_TYPE_NONE;
        result = DRIVER(cuMemCreate, &made, bytes, &properties, 0);
    }
    *handle = made;
    return result == CUDA_SUCCESS;
}

static bool grant_devices_in_use(const struct allocation *allocation)
{
    bool all = true;
    EACH_DEVICE (device)
        all &= grant(allocation->key, allocation->device_bytes + allocation->host_bytes,
                     device->ordinal);
    return all;
}

bool virtual_memory_create_split(struct allocation *allocation)
{
    const struct host_support *host = &support[allocation->device->ordinal];
    uint64_t head = allocation->device_bytes;
    uint64_t tail = allocation->host_bytes;
    CUdeviceptr address = 0;
    if (DRIVER(cuMemAddressReserve, &address, head + tail, host->granule, 0, 0) != CUDA_SUCCESS)
        return false;
    allocation->key = address;
    if (map_new(address, head, on_device(allocation->device->ordinal))) {
        if (DRIVER(cuMemMap, address + head, tail, 0, allocation->tail, 0) == CUDA_SUCCESS) {
            if (grant_devices_in_use(allocation))
                return true;
            DRIVER(cuMemUnmap, address + head, tail);
        }
        DRIVER(cuMemUnmap, address, head);
    }
    DRIVER(cuMemAddressFree, address, head + tail);
    return false;
}

void virtual_memory_destroy_split(const struct allocation *allocation)
{
    DRIVER(cuMemUnmap, allocation->key, allocation->device_bytes);
    DRIVER(cuMemUnmap, allocation->key + allocation->device_bytes, allocation->host_bytes);
    DRIVER(cuMemAddressFree, allocation->key, allocation->device_bytes + allocation->host_bytes);
}

void virtual_memory_admit_new_devices(void)
{
    static atomic_size_t admitted;
    size_t in_use = 0;
    EACH_DEVICE (device)
        in_use++;
    if (admitted == in_use)
        return;
    size_t count = 0;
    struct allocation *split = allocations_list_split(&count);
    for (size_t i = 0; i < count; i++)
        grant_devices_in_use(&split[i]);
    free(split);
    admitted = in_use;
}
