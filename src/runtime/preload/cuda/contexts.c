/* Calls that change what the allocations belong to or may do: teardown and peers. */
#include "runtime/gpu/freeing.h"
#include "runtime/gpu/memory/virtual_memory.h"
#include "runtime/gpu/placement.h"
#include "runtime/preload/cuda/hooks.h"

static CUresult destroyed(CUcontext context, CUresult result)
{
    if (result == CUDA_SUCCESS && context && placement_is_active())
        freeing_forget_context(context);
    return result;
}

CUresult cuCtxDestroy(CUcontext context)
{
    return destroyed(context, DRIVER(cuCtxDestroy, context));
}

CUresult cuCtxDestroy_v2(CUcontext context)
{
    return destroyed(context, DRIVER(cuCtxDestroy_v2, context));
}

#define PRIMARY_TEARDOWN(symbol, survives)                                                         \
    CUresult symbol(CUdevice device)                                                               \
    {                                                                                              \
        CUcontext context = device_primary_context(device);                                        \
        CUresult result = DRIVER(symbol, device);                                                  \
        return survives ? result : destroyed(context, result);                                     \
    }

PRIMARY_TEARDOWN(cuDevicePrimaryCtxRelease, device_primary_context(device))
PRIMARY_TEARDOWN(cuDevicePrimaryCtxRelease_v2, device_primary_context(device))
PRIMARY_TEARDOWN(cuDevicePrimaryCtxReset, false)
PRIMARY_TEARDOWN(cuDevicePrimaryCtxReset_v2, false)

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags)
{
    CUcontext context = NULL;
    CUresult result = DRIVER(cuCtxEnablePeerAccess, peer, flags);
    if (result == CUDA_SUCCESS && placement_is_active() && device_current(&context))
        virtual_memory_admit_new_devices();
    return result;
}
