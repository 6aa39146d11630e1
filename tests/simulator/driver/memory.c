/* Every kind of memory is some bytes, and a range of addresses that shows them. */
#include "simulator/driver/state.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum kind { PLAIN, POOLED, MANAGED, PINNED, REGISTERED, MAPPING, RESERVATION };

struct memory {
    char *bytes;
    uint64_t size;
    int location;
    CUmemoryPool pool;
    bool borrowed;
    unsigned references, handles;
    struct memory *next_handle;
};

struct range {
    enum kind kind;
    CUdeviceptr start;
    uint64_t size;
    struct memory *memory;
    CUcontext context;
    unsigned access; /* by device */
    struct range *next;
};

static struct range *ranges;
static struct memory *handles;

/* In a file, so that it is no part of the process's own memory. */
static char *bytes_out_of_sight(uint64_t size)
{
    char name[] = "simulated-XXXXXX";
    int fd = mkstemp(name);
    if (fd < 0 || unlink(name) != 0 || ftruncate(fd, (off_t)size) != 0)
        abort();
    char *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    return bytes;
}

static uint64_t *use_at(int location)
{
    return location == ON_HOST ? &sim.pinned : &sim.devices[location].used;
}

static bool take_room(int location, uint64_t size)
{
    uint64_t *used = use_at(location);
    uint64_t limit = location == ON_HOST              ? setting("SIM_PIN_LIMIT", 4096) * MIB
                     : setting("SIM_NEVER_REFUSE", 0) ? 4096 * MIB
                                                      : sim.devices[location].total;
    if (size > limit || *used + size > limit)
        return false;
    *used += size;
    sim.newly_pinned += location == ON_HOST ? size : 0;
    clock_charge_host(location == ON_HOST ? COST_PINNING : COST_ALLOCATING, size);
    return true;
}

static struct memory *new_memory(struct memory initial)
{
    struct memory *memory = malloc(sizeof *memory);
    *memory = initial;
    if (!memory->bytes)
        memory->bytes = bytes_out_of_sight(memory->size);
    sim.objects++;
    return memory;
}

static void drop(struct memory *memory)
{
    if (memory->references || memory->handles)
        return;
    if (memory->pool)
        memory->pool->used -= memory->size;
    else if (memory->location >= 0)
        sim.devices[memory->location].used -= memory->size;
    else if (memory->location == ON_HOST)
        sim.pinned -= memory->size;
    if (!memory->borrowed)
        munmap(memory->bytes, memory->size);
    sim.objects--;
    free(memory);
}

static CUdeviceptr addresses(uint64_t size)
{
    char *start =
        mmap(NULL, size + GRANULE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    char *aligned = (char *)round_up((uintptr_t)start, GRANULE);
    munmap(start, (size_t)(aligned - start));
    munmap(aligned + round_up(size, 4096), GRANULE - (size_t)(aligned - start));
    return (CUdeviceptr)aligned;
}

static CUdeviceptr add_range(struct range initial)
{
    struct range *range = malloc(sizeof *range);
    *range = initial;
    range->next = ranges;
    ranges = range;
    if (range->memory)
        range->memory->references++;
    sim.objects++;
    return range->start;
}

static void remove_range(struct range *range)
{
    struct range **link = &ranges;
    while (*link != range)
        link = &(*link)->next;
    *link = range->next;
    /* Kernels that the CPU has computed have run already, but a real device's need not have. */
    if (races_forget(range->start, range->size) && range->kind != POOLED && current())
        current()->error = CUDA_ERROR_ILLEGAL_ADDRESS;
    if (range->kind == PLAIN || range->kind == POOLED || range->kind == RESERVATION)
        munmap((void *)range->start, range->size);
    if (range->memory) {
        range->memory->references--;
        drop(range->memory);
    }
    sim.objects--;
    free(range);
}

static struct range *overlapping(CUdeviceptr start, uint64_t size, bool reservation)
{
    for (struct range *range = ranges; range; range = range->next)
        if ((range->kind == RESERVATION) == reservation && start < range->start + range->size &&
            range->start < start + size)
            return range;
    return NULL;
}

static struct range *starting_at(CUdeviceptr start, enum kind kind)
{
    struct range *range = overlapping(start, 1, kind == RESERVATION);
    return range && range->start == start && range->kind == kind ? range : NULL;
}

bool memory_is_known(CUdeviceptr address)
{
    return overlapping(address, 1, false) || overlapping(address, 1, true);
}

char *memory_resolve(CUdevice device, CUdeviceptr address, size_t *bytes, bool *on_host)
{
    struct range *range = overlapping(address, 1, false);
    if (!range)
        return NULL;
    bool by_peer = range->kind == PLAIN && sim.devices[device].peers >> range->memory->location & 1;
    if (!(range->access >> device & 1) && !by_peer)
        return NULL;
    *bytes = range->start + range->size - address;
    *on_host = range->memory->location == ON_HOST;
    return range->memory->bytes + (address - range->start);
}

void memory_destroy_context(CUcontext context)
{
    for (struct range *range = ranges, *next; range; range = next) {
        next = range->next;
        if (range->context == context)
            remove_range(range);
    }
}

CUresult cuMemGetInfo_v2(size_t *free, size_t *total)
{
    ENTER_WITH_CONTEXT(false);
    const struct device *device = &sim.devices[current()->device];
    *total = device->total;
    *free = device->used < device->total ? device->total - device->used : 0;
    if (setting("SIM_NEVER_REFUSE", 0))
        *free = device->total;
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t bytes)
{
    ENTER_WITH_CONTEXT(true);
    REQUIRE(address && bytes, CUDA_ERROR_INVALID_VALUE);
    CUdevice device = current()->device;
    REQUIRE(device >= 0, CUDA_ERROR_INVALID_DEVICE);
    uint64_t size = round_up(bytes, bytes > MIB ? GRANULE : 512);
    REQUIRE(size >= bytes && take_room(device, size), CUDA_ERROR_OUT_OF_MEMORY);
    struct memory *memory = new_memory((struct memory){.size = size, .location = device});
    *address = add_range(
        (struct range){PLAIN, addresses(bytes), bytes, memory, current(), 1U << device, NULL});
    return CUDA_SUCCESS;
}

CUresult cuMemAllocPitch_v2(CUdeviceptr *address, size_t *pitch, size_t width, size_t height,
                            unsigned element)
{
    REQUIRE(pitch && (element == 4 || element == 8 || element == 16), CUDA_ERROR_INVALID_VALUE);
    *pitch = round_up(width, 256);
    return cuMemAlloc_v2(address, *pitch * height);
}

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t bytes, unsigned flags)
{
    enum { NOWHERE = -2 };
    ENTER_WITH_CONTEXT(true);
    REQUIRE(address && bytes && flags, CUDA_ERROR_INVALID_VALUE);
    struct memory *memory = new_memory((struct memory){.size = bytes, .location = NOWHERE});
    *address = add_range(
        (struct range){MANAGED, (CUdeviceptr)memory->bytes, bytes, memory, current(), ~0U, NULL});
    return CUDA_SUCCESS;
}

CUresult cuMemFree_v2(CUdeviceptr address)
{
    ENTER_WITH_CONTEXT(true);
    REQUIRE(address, CUDA_SUCCESS);
    struct range *range = overlapping(address, 1, false);
    REQUIRE(range && range->start == address && range->kind <= MANAGED, CUDA_ERROR_INVALID_VALUE);
    for (int device = 0; range->kind != POOLED && device < sim.device_count; device++)
        streams_finish(sim.devices[device].primary);
    if (range->kind != POOLED)
        streams_finish(range->context);
    clock_charge_host(COST_ALLOCATING, range->size);
    remove_range(range);
    return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void **host, size_t bytes, unsigned flags)
{
    ENTER_WITH_CONTEXT(true);
    REQUIRE(host && bytes, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(take_room(ON_HOST, bytes), CUDA_ERROR_OUT_OF_MEMORY);
    *host =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    struct memory *memory =
        new_memory((struct memory){.bytes = *host, .size = bytes, .location = ON_HOST});
    unsigned access = flags & CU_MEMHOSTALLOC_PORTABLE ? ~0U : 1U << current()->device;
    add_range((struct range){PINNED, (CUdeviceptr)*host, bytes, memory, current(), access, NULL});
    return CUDA_SUCCESS;
}

/* The documentation promises no synchronisation here, so there is none. */
CUresult cuMemFreeHost(void *host)
{
    ENTER_WITH_CONTEXT(true);
    struct range *range = starting_at((CUdeviceptr)host, PINNED);
    REQUIRE(range, CUDA_ERROR_INVALID_VALUE);
    remove_range(range);
    return CUDA_SUCCESS;
}

CUresult cuMemHostRegister_v2(void *host, size_t bytes, unsigned flags)
{
    (void)flags;
    ENTER_WITH_CONTEXT(true);
    REQUIRE(host && bytes, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(take_room(ON_HOST, bytes), CUDA_ERROR_OUT_OF_MEMORY);
    struct memory *memory = new_memory(
        (struct memory){.bytes = host, .size = bytes, .location = ON_HOST, .borrowed = true});
    add_range((struct range){REGISTERED, (CUdeviceptr)host, bytes, memory, current(), ~0U, NULL});
    return CUDA_SUCCESS;
}

CUresult cuMemHostRegister(void *host, size_t bytes, unsigned flags)
{
    return cuMemHostRegister_v2(host, bytes, flags);
}

CUresult cuMemHostUnregister(void *host)
{
    ENTER_WITH_CONTEXT(true);
    struct range *range = starting_at((CUdeviceptr)host, REGISTERED);
    REQUIRE(range, CUDA_ERROR_INVALID_VALUE);
    remove_range(range);
    return CUDA_SUCCESS;
}

/* For a mapping, this is just that one, and not its reservation. */
CUresult cuMemGetAddressRange_v2(CUdeviceptr *start, size_t *bytes, CUdeviceptr address)
{
    ENTER_WITH_CONTEXT(false);
    const struct range *range = overlapping(address, 1, false);
    REQUIRE(range, CUDA_ERROR_NOT_FOUND);
    if (start)
        *start = range->start;
    if (bytes)
        *bytes = range->size;
    return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr address)
{
    ENTER();
    const struct range *range = overlapping(address, 1, false);
    REQUIRE(range && attribute == CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CUDA_ERROR_INVALID_VALUE);
    *(unsigned *)value =
        range->memory->location == ON_HOST ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice device)
{
    ENTER();
    REQUIRE(is_device(device), CUDA_ERROR_INVALID_DEVICE);
    *pool = &sim.devices[device].pool;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetMemPool(CUmemoryPool *pool, CUdevice device)
{
    return cuDeviceGetDefaultMemPool(pool, device);
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties)
{
    ENTER();
    bool on_device = properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE;
    REQUIRE(!on_device || is_device(properties->location.id), CUDA_ERROR_INVALID_VALUE);
    *pool = calloc(1, sizeof **pool);
    (*pool)->location = on_device ? properties->location.id : ON_HOST;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolDestroy(CUmemoryPool pool)
{
    ENTER();
    REQUIRE(pool && !pool->used, CUDA_ERROR_INVALID_VALUE);
    *use_at(pool->location) -= pool->reserved;
    free(pool);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    ENTER();
    REQUIRE(pool, CUDA_ERROR_INVALID_VALUE);
    *(uint64_t *)value = attribute == CU_MEMPOOL_ATTR_USED_MEM_CURRENT    ? pool->used
                         : attribute == CU_MEMPOOL_ATTR_USED_MEM_HIGH     ? pool->most_used
                         : attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH ? pool->most_reserved
                                                                          : pool->reserved;
    return CUDA_SUCCESS;
}

/* Only the high-water marks can be set, which resets them. */
CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    ENTER();
    REQUIRE(pool && value, CUDA_ERROR_INVALID_VALUE);
    if (attribute == CU_MEMPOOL_ATTR_USED_MEM_HIGH)
        pool->most_used = pool->used;
    if (attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH)
        pool->most_reserved = pool->reserved;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t bytes)
{
    ENTER();
    REQUIRE(pool, CUDA_ERROR_INVALID_VALUE);
    uint64_t released = sub_sat(pool->reserved, max_u64(pool->used, bytes));
    pool->reserved -= released;
    *use_at(pool->location) -= released;
    return CUDA_SUCCESS;
}

/* A pool keeps what it has once had, as PyTorch sets its own to. */
CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t bytes, CUmemoryPool pool,
                                 CUstream stream)
{
    ENTER();
    REQUIRE(stream_find(stream), CUDA_ERROR_INVALID_HANDLE);
    REQUIRE(address && bytes && pool, CUDA_ERROR_INVALID_VALUE);
    if (pool->used + bytes > pool->reserved)
        stream_run(stream); /* what this stream has freed can be reused */
    if (pool->used + bytes > pool->reserved) {
        REQUIRE(take_room(pool->location, pool->used + bytes - pool->reserved),
                CUDA_ERROR_OUT_OF_MEMORY);
        pool->reserved = pool->used + bytes;
    }
    pool->used += bytes;
    pool->most_used = max_u64(pool->most_used, pool->used);
    pool->most_reserved = max_u64(pool->most_reserved, pool->reserved);
    struct memory *memory =
        new_memory((struct memory){.size = bytes, .location = pool->location, .pool = pool});
    unsigned access = pool->location == ON_HOST ? 0 : 1U << pool->location;
    *address =
        add_range((struct range){POOLED, addresses(bytes), bytes, memory, NULL, access, NULL});
    return CUDA_SUCCESS;
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t bytes, CUstream stream)
{
    ENTER();
    REQUIRE(stream_find(stream), CUDA_ERROR_INVALID_HANDLE);
    return cuMemAllocFromPoolAsync(address, bytes,
                                   &sim.devices[stream_context(stream)->device].pool, stream);
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream)
{
    ENTER();
    REQUIRE(starting_at(address, POOLED) || starting_at(address, PLAIN), CUDA_ERROR_INVALID_VALUE);
    return stream_add(stream, (struct work){.kind = WORK_FREE, .to = address});
}

void memory_free_pooled(CUdeviceptr address)
{
    struct range *range = overlapping(address, 1, false);
    if (range)
        remove_range(range);
}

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
    REQUIRE(take_room(location, bytes), CUDA_ERROR_OUT_OF_MEMORY);
    handles = new_memory(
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
    drop(memory);
    return CUDA_SUCCESS;
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *address)
{
    ENTER();
    struct range *range = overlapping((CUdeviceptr)address, 1, false);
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
    *address =
        add_range((struct range){.kind = RESERVATION, .start = addresses(bytes), .size = bytes});
    return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t bytes)
{
    ENTER();
    struct range *range = starting_at(address, RESERVATION);
    REQUIRE(range && range->size == bytes && !overlapping(address, bytes, false),
            CUDA_ERROR_INVALID_VALUE);
    remove_range(range);
    return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr address, size_t bytes, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags)
{
    ENTER();
    struct memory *memory = *link_to(handle);
    struct range *reserved = overlapping(address, 1, true);
    REQUIRE(memory && bytes == memory->size && !offset && !flags && address % GRANULE == 0,
            CUDA_ERROR_INVALID_VALUE);
    REQUIRE(reserved && address + bytes <= reserved->start + reserved->size &&
                !overlapping(address, bytes, false),
            CUDA_ERROR_INVALID_VALUE);
    add_range((struct range){.kind = MAPPING, .start = address, .size = bytes, .memory = memory});
    return CUDA_SUCCESS;
}

static bool is_whole_mappings(CUdeviceptr address, size_t bytes)
{
    CUdeviceptr at = address;
    for (struct range *range; at < address + bytes && (range = starting_at(at, MAPPING));)
        at += range->size;
    return bytes && at == address + bytes;
}

/* Does not wait for work that uses the range. */
CUresult cuMemUnmap(CUdeviceptr address, size_t bytes)
{
    ENTER();
    REQUIRE(is_whole_mappings(address, bytes), CUDA_ERROR_INVALID_VALUE);
    for (struct range *range; (range = overlapping(address, bytes, false));)
        remove_range(range);
    return CUDA_SUCCESS;
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t bytes, const CUmemAccessDesc *grants,
                        size_t count)
{
    ENTER();
    REQUIRE(is_whole_mappings(address, bytes) && grants && count, CUDA_ERROR_INVALID_VALUE);
    for (CUdeviceptr at = address; at < address + bytes;) {
        struct range *range = starting_at(at, MAPPING);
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

CUresult cuMemAllocAsync_ptsz(CUdeviceptr *address, size_t bytes, CUstream stream)
{
    return cuMemAllocAsync(address, bytes, PER_THREAD(stream));
}

CUresult cuMemAllocFromPoolAsync_ptsz(CUdeviceptr *address, size_t bytes, CUmemoryPool pool,
                                      CUstream stream)
{
    return cuMemAllocFromPoolAsync(address, bytes, pool, PER_THREAD(stream));
}

CUresult cuMemFreeAsync_ptsz(CUdeviceptr address, CUstream stream)
{
    return cuMemFreeAsync(address, PER_THREAD(stream));
}
