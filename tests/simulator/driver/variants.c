/* The calls that are other calls in disguise. */
#include "simulator/driver/state.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

#define POINTER(host) ((CUdeviceptr)(uintptr_t)(host))
#define DEFINE(symbol, parameters, result)                                                         \
    CUresult symbol parameters                                                                     \
    {                                                                                              \
        return result;                                                                             \
    }

static CUresult finished(CUstream stream, CUresult result)
{
    return result == CUDA_SUCCESS ? cuStreamSynchronize(stream) : result;
}

/* An array is simply device memory here. */
static CUdeviceptr base_of(CUmemorytype type, const void *host, CUdeviceptr device, CUarray array)
{
    return type == CU_MEMORYTYPE_HOST                                      ? POINTER(host)
           : type == CU_MEMORYTYPE_DEVICE || type == CU_MEMORYTYPE_UNIFIED ? device
                                                                           : POINTER(array);
}

#define ROW(side, row)                                                                             \
    (base_of(c->side##MemoryType, c->side##Host, c->side##Device, c->side##Array) +                \
     ((row) + c->side##Y) * c->side##Pitch + c->side##XInBytes)

static CUresult copy_2d(const CUDA_MEMCPY2D *c, CUstream stream)
{
    CUresult result = CUDA_SUCCESS;
    for (size_t y = 0; y < c->Height && !result; y++)
        result = cuMemcpyAsync(ROW(dst, y), ROW(src, y), c->WidthInBytes, stream);
    return result;
}

static CUresult copy_3d(const CUDA_MEMCPY3D *c, CUstream stream)
{
    CUresult result = CUDA_SUCCESS;
    for (size_t z = 0; z < c->Depth; z++)
        for (size_t y = 0; y < c->Height && !result; y++)
            result =
                cuMemcpyAsync(ROW(dst, (z + c->dstZ) * c->dstHeight + y),
                              ROW(src, (z + c->srcZ) * c->srcHeight + y), c->WidthInBytes, stream);
    return result;
}

/* Pageable memory is reached in stream order, which the attributes may allow. */
static CUresult copy_batch(CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count,
                           CUstream stream)
{
    CUresult result = CUDA_SUCCESS;
    for (size_t i = 0; i < count && !result; i++)
        result = stream_copy(to[i], from[i], sizes[i], stream, true);
    return result;
}

/* Only densely packed boxes. */
static CUresult copy_3d_batch(size_t count, CUDA_MEMCPY3D_BATCH_OP *c, CUstream stream)
{
    CUresult result = CUDA_SUCCESS;
    for (; count-- && !result; c++)
        result = stream_copy(c->dst.op.ptr.ptr, c->src.op.ptr.ptr,
                             c->extent.width * c->extent.height * c->extent.depth, stream, true);
    return result;
}

// clang-format off
#define BATCH CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count, CUmemcpyAttributes *attributes, size_t *indices, size_t attribute_count
#define VARIANTS(now, later, S) \
    DEFINE(cuMemcpy##now, (CUdeviceptr to, CUdeviceptr from, size_t bytes), finished(S(NULL), cuMemcpyAsync(to, from, bytes, S(NULL)))) \
    DEFINE(cuMemcpyHtoD_v2##now, (CUdeviceptr to, const void *from, size_t bytes), cuMemcpy##now(to, POINTER(from), bytes)) \
    DEFINE(cuMemcpyDtoH_v2##now, (void *to, CUdeviceptr from, size_t bytes), cuMemcpy##now(POINTER(to), from, bytes)) \
    DEFINE(cuMemcpyHtoA_v2##now, (CUarray array, size_t offset, const void *from, size_t bytes), cuMemcpy##now(POINTER(array) + offset, POINTER(from), bytes)) \
    DEFINE(cuMemcpyAtoH_v2##now, (void *to, CUarray array, size_t offset, size_t bytes), cuMemcpy##now(POINTER(to), POINTER(array) + offset, bytes)) \
    DEFINE(cuMemcpy2D_v2##now, (const CUDA_MEMCPY2D *c), finished(S(NULL), copy_2d(c, S(NULL)))) \
    DEFINE(cuMemcpy2DUnaligned_v2##now, (const CUDA_MEMCPY2D *c), cuMemcpy2D_v2##now(c)) \
    DEFINE(cuMemcpy3D_v2##now, (const CUDA_MEMCPY3D *c), finished(S(NULL), copy_3d(c, S(NULL)))) \
    DEFINE(cuMemcpyHtoDAsync_v2##later, (CUdeviceptr to, const void *from, size_t bytes, CUstream stream), cuMemcpyAsync(to, POINTER(from), bytes, S(stream))) \
    DEFINE(cuMemcpyDtoHAsync_v2##later, (void *to, CUdeviceptr from, size_t bytes, CUstream stream), cuMemcpyAsync(POINTER(to), from, bytes, S(stream))) \
    DEFINE(cuMemcpyHtoAAsync_v2##later, (CUarray array, size_t offset, const void *from, size_t bytes, CUstream stream), cuMemcpyAsync(POINTER(array) + offset, POINTER(from), bytes, S(stream))) \
    DEFINE(cuMemcpyAtoHAsync_v2##later, (void *to, CUarray array, size_t offset, size_t bytes, CUstream stream), cuMemcpyAsync(POINTER(to), POINTER(array) + offset, bytes, S(stream))) \
    DEFINE(cuMemcpy2DAsync_v2##later, (const CUDA_MEMCPY2D *c, CUstream stream), copy_2d(c, S(stream))) \
    DEFINE(cuMemcpy3DAsync_v2##later, (const CUDA_MEMCPY3D *c, CUstream stream), copy_3d(c, S(stream))) \
    DEFINE(cuMemcpyWithAttributesAsync##later, (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUmemcpyAttributes *attributes, CUstream stream), copy_batch(&to, &from, &bytes, 1, S(stream))) \
    DEFINE(cuMemcpy3DWithAttributesAsync##later, (CUDA_MEMCPY3D_BATCH_OP *c, unsigned long long flags, CUstream stream), copy_3d_batch(1, c, S(stream))) \
    DEFINE(cuMemcpyBatchAsync##later, (BATCH, size_t *failed, CUstream stream), copy_batch(to, from, sizes, count, S(stream))) \
    DEFINE(cuMemcpyBatchAsync_v2##later, (BATCH, CUstream stream), copy_batch(to, from, sizes, count, S(stream))) \
    DEFINE(cuMemcpy3DBatchAsync##later, (size_t count, CUDA_MEMCPY3D_BATCH_OP *c, size_t *failed, unsigned long long flags, CUstream stream), copy_3d_batch(count, c, S(stream))) \
    DEFINE(cuMemcpy3DBatchAsync_v2##later, (size_t count, CUDA_MEMCPY3D_BATCH_OP *c, unsigned long long flags, CUstream stream), copy_3d_batch(count, c, S(stream))) \
    DEFINE(cuStreamBeginCapture_v2##later, (CUstream stream, CUstreamCaptureMode mode), cuStreamBeginCapture(S(stream))) \
    DEFINE(cuStreamBeginRecaptureToGraph##later, (CUstream stream, CUstreamCaptureMode mode, CUgraph graph, void *callback, void *argument), cuStreamBeginCapture(S(stream))) \
    DEFINE(cuStreamBeginCaptureToCig##later, (CUstream stream, CUstreamCigCaptureParams *parameters), cuStreamBeginCapture(S(stream))) \
    DEFINE(cuStreamEndCaptureToCig##later, (CUstream stream), cuStreamEndCapture(S(stream), &(CUgraph){0})) \
    DEFINE(cuStreamBeginCaptureToGraph##later, (CUstream stream, CUgraph graph, const CUgraphNode *after, const CUgraphEdgeData *edges, size_t count, CUstreamCaptureMode mode), cuStreamBeginCapture(S(stream)))

#define LEGACY(stream) (stream)

VARIANTS(, , LEGACY) // NOLINT(misc-unused-parameters)
VARIANTS(_ptds, _ptsz, PER_THREAD) // NOLINT(misc-unused-parameters)
DEFINE(cuMemcpyAsync_ptsz, (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream), cuMemcpyAsync(to, from, bytes, PER_THREAD(stream)))
DEFINE(cuStreamBeginCapture_ptsz, (CUstream stream), cuStreamBeginCapture(PER_THREAD(stream)))
DEFINE(cuStreamEndCapture_ptsz, (CUstream stream, CUgraph *graph), cuStreamEndCapture(PER_THREAD(stream), graph))
// clang-format on
