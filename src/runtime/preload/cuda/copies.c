/*
 * Copies to and from the pager's blocks. A range is held until the driver has finished with it.
 * Where the driver keeps the address for later, the range becomes unevictable.
 */
#include "base/sys.h"
#include "runtime/gpu/driver/captures.h"
#include "runtime/pager/pager.h"
#include "runtime/preload/cuda/hooks.h"
#include "runtime/swap/swap.h"

struct side {
    const void *start;
    size_t bytes;
};

#define SIDE(address, bytes) ((struct side){(const void *)(uintptr_t)(address), bytes})
#define NO_SIDE SIDE(0, 0)

static void hold(struct side to, struct side from)
{
    if (captures_under_way()) { /* a graph repeats the copy whenever it is launched */
        pager_make_unevictable(to.start, to.bytes);
        pager_make_unevictable(from.start, from.bytes);
    }
    pager_hold(to.start, to.bytes, true);
    pager_hold(from.start, from.bytes, false);
}

/* What the job has registered with the driver is unevictable already. */
static bool may_be_spilled(struct side side)
{
    unsigned type = 0;
    return side.bytes && pager_may_spill(side.start) &&
           DRIVER(cuPointerGetAttribute, &type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                  (uintptr_t)side.start) != CUDA_SUCCESS;
}

/*
 * The driver may make an asynchronous copy of pageable memory before it returns, and is free not
 * to. `queue` is the copy's stream; NULL for a synchronous call.
 */
static CUresult release(struct side to, struct side from, CUstream queue, CUresult result)
{
    if (queue && result == CUDA_SUCCESS && (may_be_spilled(to) || may_be_spilled(from)) &&
        !captures_include(queue)) {
        struct driver_scope scope = driver_enter(NULL);
        result = DRIVER(cuStreamSynchronize, queue);
        driver_leave(scope);
    }
    pager_unhold(to.start, to.bytes);
    pager_unhold(from.start, from.bytes);
    return result;
}

/* A copy is made NOW, or LATER in a stream. `null` is what the null stream means to the variant. */
#define NOW_PARAMETER
#define NOW_ARGUMENT
#define NOW_QUEUE(null) NULL
#define LATER_PARAMETER , CUstream stream
#define LATER_ARGUMENT , stream
#define LATER_QUEUE(null) (stream ? stream : (null))

/* A linear copy larger than the pager can hold is made in parts, in the same stream. */
#define LINEAR(symbol, when, null, To, From)                                                       \
    CUresult symbol(To to, From from, size_t bytes when##_PARAMETER)                               \
    {                                                                                              \
        bool paged = pager_may_spill((const void *)(uintptr_t)to) ||                               \
                     pager_may_spill((const void *)(uintptr_t)from);                               \
        if (!paged || !bytes)                                                                      \
            return DRIVER(symbol, to, from, bytes when##_ARGUMENT);                                \
        CUresult result = CUDA_SUCCESS;                                                            \
        size_t limit = captures_under_way() ? bytes : pager_hold_limit(bytes);                     \
        for (size_t done = 0; done < bytes && result == CUDA_SUCCESS; done += limit) {             \
            size_t part = min_u64(limit, bytes - done);                                            \
            struct side a = SIDE((uintptr_t)to + done, part);                                      \
            struct side b = SIDE((uintptr_t)from + done, part);                                    \
            hold(a, b);                                                                            \
            result = DRIVER(symbol, (To)(uintptr_t)a.start, (From)(uintptr_t)b.start,              \
                            part when##_ARGUMENT);                                                 \
            result = release(a, b, when##_QUEUE(null), result);                                    \
        }                                                                                          \
        return result;                                                                             \
    }

#define LINEAR_COPIES(suffix, async, when, null)                                                   \
    LINEAR(cuMemcpy##async##suffix, when, null, CUdeviceptr, CUdeviceptr)                          \
    LINEAR(cuMemcpyHtoD##async##_v2##suffix, when, null, CUdeviceptr, const void *)                \
    LINEAR(cuMemcpyDtoH##async##_v2##suffix, when, null, void *, CUdeviceptr)

LINEAR_COPIES(, , NOW, NULL)
LINEAR_COPIES(_ptds, , NOW, NULL)
LINEAR_COPIES(, Async, LATER, CU_STREAM_LEGACY)
LINEAR_COPIES(_ptsz, Async, LATER, CU_STREAM_PER_THREAD)

/* From the first byte that a copy of rows touches to its last. */
static struct side rows(CUmemorytype type, const void *host, CUdeviceptr device, size_t first_byte,
                        size_t first_row, size_t row_count, size_t pitch, size_t width)
{
    if ((type != CU_MEMORYTYPE_HOST && type != CU_MEMORYTYPE_UNIFIED) || row_count == 0)
        return NO_SIDE;
    uintptr_t base = type == CU_MEMORYTYPE_HOST ? (uintptr_t)host : device;
    return SIDE(base + first_row * pitch + first_byte, (row_count - 1) * pitch + width);
}

#define SIDE_2D(side)                                                                              \
    (copy ? rows(copy->side##MemoryType, copy->side##Host, copy->side##Device,                     \
                 copy->side##XInBytes, copy->side##Y, copy->Height, copy->side##Pitch,             \
                 copy->WidthInBytes)                                                               \
          : NO_SIDE)
#define SIDE_3D(side)                                                                              \
    (copy && copy->Depth                                                                           \
         ? rows(copy->side##MemoryType, copy->side##Host, copy->side##Device,                      \
                copy->side##XInBytes, copy->side##Z * copy->side##Height + copy->side##Y,          \
                (copy->Depth - 1) * copy->side##Height + copy->Height, copy->side##Pitch,          \
                copy->WidthInBytes)                                                                \
         : NO_SIDE)

#define WHOLE(symbol, when, null, target, source, parameters, ...)                                 \
    CUresult symbol(parameters when##_PARAMETER)                                                   \
    {                                                                                              \
        struct side a = target;                                                                    \
        struct side b = source;                                                                    \
        hold(a, b);                                                                                \
        return release(a, b, when##_QUEUE(null), DRIVER(symbol, __VA_ARGS__ when##_ARGUMENT));     \
    }

#define INTO_ARRAY CUarray array, size_t offset, const void *from, size_t bytes
#define FROM_ARRAY void *to, CUarray array, size_t offset, size_t bytes
#define COPY_2D(symbol, when, null)                                                                \
    WHOLE(symbol, when, null, SIDE_2D(dst), SIDE_2D(src), const CUDA_MEMCPY2D *copy, copy)
#define SHAPED_COPIES(suffix, async, when, null)                                                   \
    WHOLE(cuMemcpyHtoA##async##_v2##suffix, when, null, NO_SIDE, SIDE(from, bytes), INTO_ARRAY,    \
          array, offset, from, bytes)                                                              \
    WHOLE(cuMemcpyAtoH##async##_v2##suffix, when, null, SIDE(to, bytes), NO_SIDE, FROM_ARRAY, to,  \
          array, offset, bytes)                                                                    \
    COPY_2D(cuMemcpy2D##async##_v2##suffix, when, null)                                            \
    WHOLE(cuMemcpy3D##async##_v2##suffix, when, null, SIDE_3D(dst), SIDE_3D(src),                  \
          const CUDA_MEMCPY3D *copy, copy)

SHAPED_COPIES(, , NOW, NULL)
SHAPED_COPIES(_ptds, , NOW, NULL)
SHAPED_COPIES(, Async, LATER, CU_STREAM_LEGACY)
SHAPED_COPIES(_ptsz, Async, LATER, CU_STREAM_PER_THREAD)
COPY_2D(cuMemcpy2DUnaligned_v2, NOW, NULL)
COPY_2D(cuMemcpy2DUnaligned_v2_ptds, NOW, NULL)

/* A copy with attributes may reach pageable memory in stream order, long after the call. */
static void pin_batch(const CUdeviceptr *to, const CUdeviceptr *from, const size_t *sizes,
                      size_t count)
{
    for (size_t i = 0; to && from && sizes && i < count; i++) {
        pager_make_unevictable((const void *)to[i], sizes[i]);
        pager_make_unevictable((const void *)from[i], sizes[i]);
    }
}

static void pin_operand(const CUDA_MEMCPY3D_BATCH_OP *copy, const CUmemcpy3DOperand *operand)
{
    enum { LARGEST_ELEMENT = 16 }; /* extents are in the elements of an array, if there is one */
    if (operand->type != CU_MEMCPY_OPERAND_TYPE_POINTER)
        return;
    size_t element = copy->src.type == copy->dst.type ? 1 : LARGEST_ELEMENT;
    size_t row = max_u64(operand->op.ptr.rowLength, copy->extent.width);
    size_t layer = max_u64(operand->op.ptr.layerHeight, copy->extent.height);
    pager_make_unevictable((const void *)operand->op.ptr.ptr,
                           element * row * layer * copy->extent.depth);
}

static void pin_3d_batch(const CUDA_MEMCPY3D_BATCH_OP *copies, size_t count)
{
    for (size_t i = 0; copies && i < count; i++) {
        pin_operand(&copies[i], &copies[i].src);
        pin_operand(&copies[i], &copies[i].dst);
    }
}

#define PINNED(symbol, pin, parameters, ...)                                                       \
    CUresult symbol parameters                                                                     \
    {                                                                                              \
        pin;                                                                                       \
        return DRIVER(symbol, __VA_ARGS__);                                                        \
    }

#define BATCH                                                                                      \
    CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count,                               \
        CUmemcpyAttributes *attributes, size_t *indices, size_t attribute_count
#define BATCH_3D size_t count, CUDA_MEMCPY3D_BATCH_OP *copies
#define BATCHED_COPIES(later)                                                                      \
    PINNED(cuMemcpyWithAttributesAsync##later, pin_batch(&to, &from, &bytes, 1),                   \
           (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUmemcpyAttributes * attributes,       \
            CUstream stream),                                                                      \
           to, from, bytes, attributes, stream)                                                    \
    PINNED(cuMemcpy3DWithAttributesAsync##later, pin_3d_batch(copy, 1),                            \
           (CUDA_MEMCPY3D_BATCH_OP * copy, unsigned long long flags, CUstream stream), copy,       \
           flags, stream)                                                                          \
    PINNED(cuMemcpyBatchAsync##later, pin_batch(to, from, sizes, count),                           \
           (BATCH, size_t * failed, CUstream stream), to, from, sizes, count, attributes, indices, \
           attribute_count, failed, stream)                                                        \
    PINNED(cuMemcpyBatchAsync_v2##later, pin_batch(to, from, sizes, count),                        \
           (BATCH, CUstream stream), to, from, sizes, count, attributes, indices, attribute_count, \
           stream)                                                                                 \
    PINNED(cuMemcpy3DBatchAsync##later, pin_3d_batch(copies, count),                               \
           (BATCH_3D, size_t * failed, unsigned long long flags, CUstream stream), count, copies,  \
           failed, flags, stream)                                                                  \
    PINNED(cuMemcpy3DBatchAsync_v2##later, pin_3d_batch(copies, count),                            \
           (BATCH_3D, unsigned long long flags, CUstream stream), count, copies, flags, stream)

BATCHED_COPIES()
BATCHED_COPIES(_ptsz)

static void pin_for_good(const void *host, size_t bytes)
{
    pager_make_unevictable(host, bytes);
    swap_keep(host, bytes);
}

#define REGISTERING (void *host, size_t bytes, unsigned flags)
PINNED(cuMemHostRegister, pin_for_good(host, bytes), REGISTERING, host, bytes, flags)
PINNED(cuMemHostRegister_v2, pin_for_good(host, bytes), REGISTERING, host, bytes, flags)
