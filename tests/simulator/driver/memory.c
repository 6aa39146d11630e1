/* Plain, managed and pinned memory, and questions about addresses. */
#include "simulator/driver/ranges.h"

#include <sys/mman.h>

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
    REQUIRE(size >= bytes && memory_take_room(device, size), CUDA_ERROR_OUT_OF_MEMORY);
    struct memory *memory = memory_new((struct memory){.size = size, .location = device});
    *address = range_add((struct range){PLAIN, range_new_addresses(bytes), bytes, memory, current(),
                                        1U << device, NULL});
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
    struct memory *memory = memory_new((struct memory){.size = bytes, .location = NOWHERE});
    *address = range_add(
        (struct range){MANAGED, (CUdeviceptr)memory->bytes, bytes, memory, current(), ~0U, NULL});
    return CUDA_SUCCESS;
}

CUresult cuMemFree_v2(CUdeviceptr address)
{
    ENTER_WITH_CONTEXT(true);
    REQUIRE(address, CUDA_SUCCESS);
    struct range *range = range_overlapping(address, 1, false);
    REQUIRE(range && range->start == address && range->kind <= MANAGED, CUDA_ERROR_INVALID_VALUE);
    for (int device = 0; range->kind != POOLED && device < sim.device_count; device++)
        streams_finish(sim.devices[device].primary);
    if (range->kind != POOLED)
        streams_finish(range->context);
    clock_charge_host(COST_ALLOCATING, range->size);
    range_remove(range);
    return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void **host, size_t bytes, unsigned flags)
{
    ENTER_WITH_CONTEXT(true);
    REQUIRE(host && bytes, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(memory_take_room(ON_HOST, bytes), CUDA_ERROR_OUT_OF_MEMORY);
    *host =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    struct memory *memory =
        memory_new((struct memory){.bytes = *host, .size = bytes, .location = ON_HOST});
    unsigned access = flags & CU_MEMHOSTALLOC_PORTABLE ? ~0U : 1U << current()->device;
    range_add((struct range){PINNED, (CUdeviceptr)*host, bytes, memory, current(), access, NULL});
    return CUDA_SUCCESS;
}

/* The documentation promises no synchronisation here, so there is none. */
CUresult cuMemFreeHost(void *host)
{
    ENTER_WITH_CONTEXT(true);
    struct range *range = range_starting_at((CUdeviceptr)host, PINNED);
    REQUIRE(range, CUDA_ERROR_INVALID_VALUE);
    range_remove(range);
    return CUDA_SUCCESS;
}

CUresult cuMemHostRegister_v2(void *host, size_t bytes, unsigned flags)
{
    (void)flags;
    ENTER_WITH_CONTEXT(true);
    REQUIRE(host && bytes, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(memory_take_room(ON_HOST, bytes), CUDA_ERROR_OUT_OF_MEMORY);
    struct memory *memory = memory_new(
        (struct memory){.bytes = host, .size = bytes, .location = ON_HOST, .borrowed = true});
    range_add((struct range){REGISTERED, (CUdeviceptr)host, bytes, memory, current(), ~0U, NULL});
    return CUDA_SUCCESS;
}

CUresult cuMemHostRegister(void *host, size_t bytes, unsigned flags)
{
    return cuMemHostRegister_v2(host, bytes, flags);
}

CUresult cuMemHostUnregister(void *host)
{
    ENTER_WITH_CONTEXT(true);
    struct range *range = range_starting_at((CUdeviceptr)host, REGISTERED);
    REQUIRE(range, CUDA_ERROR_INVALID_VALUE);
    range_remove(range);
    return CUDA_SUCCESS;
}

/* For a mapping, this is just that one, and not its reservation. */
CUresult cuMemGetAddressRange_v2(CUdeviceptr *start, size_t *bytes, CUdeviceptr address)
{
    ENTER_WITH_CONTEXT(false);
    const struct range *range = range_overlapping(address, 1, false);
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
    const struct range *range = range_overlapping(address, 1, false);
    REQUIRE(range && attribute == CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CUDA_ERROR_INVALID_VALUE);
    *(unsigned *)value =
        range->memory->location == ON_HOST ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
    return CUDA_SUCCESS;
}
