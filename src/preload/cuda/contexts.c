/* Calls that change what the allocations belong to or may do: teardown, peers, graph capture. */
#include "cuda/clients.h"
#include "cuda/overflow.h"
#include "cuda/virtual_memory.h"
#include "preload/cuda/hooks.h"

static CUresult destroyed(CUcontext context, CUresult result)
{
    if (result == CUDA_SUCCESS && context && overflow_is_active())
        overflow_forget_context(context);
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

static bool is_active(CUdevice device)
{
    unsigned flags = 0;
    int active = 0;
    DRIVER(cuDevicePrimaryCtxGetState, device, &flags, &active);
    return active;
}

#define PRIMARY_TEARDOWN(symbol, survives)                                                         \
    CUresult symbol(CUdevice device)                                                               \
    {                                                                                              \
        CUcontext context = device_primary_context(device);                                        \
        CUresult result = DRIVER(symbol, device);                                                  \
        return survives ? result : destroyed(context, result);                                     \
    }

PRIMARY_TEARDOWN(cuDevicePrimaryCtxRelease, is_active(device))
PRIMARY_TEARDOWN(cuDevicePrimaryCtxRelease_v2, is_active(device))
PRIMARY_TEARDOWN(cuDevicePrimaryCtxReset, false)
PRIMARY_TEARDOWN(cuDevicePrimaryCtxReset_v2, false)

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags)
{
    CUcontext context = NULL;
    CUresult result = DRIVER(cuCtxEnablePeerAccess, peer, flags);
    if (result == CUDA_SUCCESS && overflow_is_active() && device_current(&context))
        virtual_memory_admit_new_devices();
    return result;
}

static CUresult began(CUresult result)
{
    client_has_graphs = true;
    client_captures += result == CUDA_SUCCESS;
    return result;
}

/* A capture that has gone wrong ends with an error, so the result does not tell. */
#define CAPTURE_CALLS(suffix, per_thread)                                                          \
    CUresult cuStreamBeginCapture##suffix(CUstream stream)                                         \
    {                                                                                              \
        return began(DRIVER(cuStreamBeginCapture##suffix, stream));                                \
    }                                                                                              \
    CUresult cuStreamBeginCapture_v2##suffix(CUstream stream, CUstreamCaptureMode mode)            \
    {                                                                                              \
        return began(DRIVER(cuStreamBeginCapture_v2##suffix, stream, mode));                       \
    }                                                                                              \
    CUresult cuStreamBeginCaptureToGraph##suffix(                                                  \
        CUstream stream, CUgraph graph, const CUgraphNode *after, const CUgraphEdgeData *edges,    \
        size_t count, CUstreamCaptureMode mode)                                                    \
    {                                                                                              \
        return began(DRIVER(cuStreamBeginCaptureToGraph##suffix, stream, graph, after, edges,      \
                            count, mode));                                                         \
    }                                                                                              \
    CUresult cuStreamEndCapture##suffix(CUstream stream, CUgraph *graph)                           \
    {                                                                                              \
        bool was_capturing = driver_is_capturing(driver_stream(stream, per_thread));               \
        CUresult result = DRIVER(cuStreamEndCapture##suffix, stream, graph);                       \
        client_captures -=                                                                         \
            was_capturing && !driver_is_capturing(driver_stream(stream, per_thread));              \
        return result;                                                                             \
    }

CAPTURE_CALLS(, false)
CAPTURE_CALLS(_ptsz, true)
