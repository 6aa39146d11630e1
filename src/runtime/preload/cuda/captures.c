/* The calls that begin and end a graph capture. */
#include "runtime/gpu/driver/captures.h"
#include "runtime/gpu/freeing.h"
#include "runtime/gpu/placement.h"
#include "runtime/preload/cuda/hooks.h"

static void ended(void)
{
    captures_remove();
    if (placement_is_active())
        freeing_catch_up();
}

#define BEGIN(symbol, parameters, ...)                                                             \
    CUresult symbol parameters                                                                     \
    {                                                                                              \
        captures_add();                                                                            \
        CUresult result = DRIVER(symbol, __VA_ARGS__);                                             \
        if (result != CUDA_SUCCESS)                                                                \
            ended();                                                                               \
        return result;                                                                             \
    }

/* A capture that has gone wrong ends with an error, so the result does not tell. */
#define END(symbol, per_thread)                                                                    \
    CUresult symbol(CUstream stream, CUgraph *graph)                                               \
    {                                                                                              \
        bool was_capturing = captures_include(driver_stream(stream, per_thread));                  \
        CUresult result = DRIVER(symbol, stream, graph);                                           \
        if (was_capturing && !captures_include(driver_stream(stream, per_thread)))                 \
            ended();                                                                               \
        return result;                                                                             \
    }

/* cuStreamIsCapturing is not documented to know of a capture for a graphics queue. */
#define END_CIG(symbol)                                                                            \
    CUresult symbol(CUstream stream)                                                               \
    {                                                                                              \
        CUresult result = DRIVER(symbol, stream);                                                  \
        if (result == CUDA_SUCCESS)                                                                \
            ended();                                                                               \
        return result;                                                                             \
    }

#define CAPTURE_CALLS(suffix, per_thread)                                                          \
    BEGIN(cuStreamBeginCapture##suffix, (CUstream stream), stream)                                 \
    BEGIN(cuStreamBeginCapture_v2##suffix, (CUstream stream, CUstreamCaptureMode mode), stream,    \
          mode)                                                                                    \
    BEGIN(cuStreamBeginCaptureToGraph##suffix,                                                     \
          (CUstream stream, CUgraph graph, const CUgraphNode *after, const CUgraphEdgeData *edges, \
           size_t count, CUstreamCaptureMode mode),                                                \
          stream, graph, after, edges, count, mode)                                                \
    BEGIN(cuStreamBeginRecaptureToGraph##suffix,                                                   \
          (CUstream stream, CUstreamCaptureMode mode, CUgraph graph, void *callback,               \
           void *argument),                                                                        \
          stream, mode, graph, callback, argument)                                                 \
    BEGIN(cuStreamBeginCaptureToCig##suffix,                                                       \
          (CUstream stream, CUstreamCigCaptureParams * parameters), stream, parameters)            \
    END_CIG(cuStreamEndCaptureToCig##suffix)                                                       \
    END(cuStreamEndCapture##suffix, per_thread)

CAPTURE_CALLS(, false)
CAPTURE_CALLS(_ptsz, true)
