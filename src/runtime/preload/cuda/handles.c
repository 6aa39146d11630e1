/* The virtual memory API, as PyTorch's expandable segments, XLA and NCCL use it. */
#include "runtime/gpu/handles.h"
#include "runtime/gpu/cache/refusals.h"
#include "runtime/gpu/placement.h"
#include "runtime/preload/cuda/hooks.h"

static CUresult ask_driver(const struct request *request)
{
    return DRIVER(cuMemCreate, request->result, request->bytes, request->properties, 0);
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t bytes,
                     const CUmemAllocationProp *properties, unsigned long long flags)
{
    struct request request = {.kind = REQUEST_HANDLE,
                              .bytes = bytes,
                              .properties = properties,
                              .ask_driver = ask_driver,
                              .result = handle};
    /* This call may come without a context, so the device is the one that it names. */
    if (handle && bytes && bytes <= INT64_MAX && !flags && properties &&
        properties->type == CU_MEM_ALLOCATION_TYPE_PINNED &&
        properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE && placement_is_active())
        request.device = device_get(properties->location.id);
    return request.device ? placement_allocate(&request)
                          : DRIVER(cuMemCreate, handle, bytes, properties, flags);
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
    return placement_is_active() ? handles_release(handle) : DRIVER(cuMemRelease, handle);
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *address)
{
    return placement_is_active() ? handles_retain(handle, address)
                                 : DRIVER(cuMemRetainAllocationHandle, handle, address);
}

CUresult cuMemExportToShareableHandle(void *shared, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType type, unsigned long long flags)
{
    return placement_is_active() && !handles_may_export(handle)
               ? CUDA_ERROR_NOT_SUPPORTED
               : DRIVER(cuMemExportToShareableHandle, shared, handle, type, flags);
}

/* The driver takes no offset and no flags so far. */
CUresult cuMemMap(CUdeviceptr address, size_t bytes, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags)
{
    return !offset && !flags && placement_is_active()
               ? handles_map(address, bytes, handle)
               : DRIVER(cuMemMap, address, bytes, offset, handle, flags);
}

CUresult cuMemUnmap(CUdeviceptr address, size_t bytes)
{
    return placement_is_active() ? handles_unmap(address, bytes)
                                 : DRIVER(cuMemUnmap, address, bytes);
}

/* The last step of a batch of handles. */
CUresult cuMemSetAccess(CUdeviceptr address, size_t bytes, const CUmemAccessDesc *grants,
                        size_t count)
{
    if (placement_is_active())
        refusals_end_batch();
    return DRIVER(cuMemSetAccess, address, bytes, grants, count);
}
