/* The malloc family: large blocks go to the pager, and the rest to whichever allocator is next. */
#include "runtime/preload/malloc.h"

#include "base/loader.h"
#include "base/lock.h"
#include "job/tuning.h"
#include "runtime/attribution/attribution.h"
#include "runtime/pager/pager.h"
#include "runtime/pager/reserve.h"
#include "runtime/preload/bootstrap.h"
#include "runtime/preload/callers.h"
#include "runtime/preload/scratch.h"
#include "runtime/preload/wrap.h"
#include "runtime/swap/swap.h"

#include <dlfcn.h>
#include <errno.h>
#include <gnu/libc-version.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

/* Keeps the entry points' paths for small blocks free of any set-up. */
#define OUT_OF_LINE static __attribute__((noinline))

enum { DEFAULT_ALIGNMENT = 16 };

/* Whether the next allocator can tell a block's size, so that its large ones can be followed too.
 */
static bool tracks_unpaged;

/* Whether it is glibc's, which keeps the size and this flag in the word before a block. */
static bool is_glibcs;
enum { IN_THREAD_HEAP = 4 };

/* NEXT's own check would cost the two commonest calls a stack frame. NULL until they are known. */
static void *(*next_malloc)(size_t);
static void (*glibcs_free)(void *);

void malloc_begin_tracking(void)
{
    Dl_info frees;
    Dl_info measures;
    tracks_unpaged = dladdr((void *)NEXT(free), &frees) &&
                     dladdr((void *)NEXT(malloc_usable_size), &measures) &&
                     frees.dli_fbase == measures.dli_fbase;
    is_glibcs = loaded_segment_at((void *)NEXT(malloc)).start ==
                loaded_segment_at((void *)gnu_get_libc_version).start;
    next_malloc = NEXT(malloc);
    glibcs_free = is_glibcs ? NEXT(free) : NULL;
}

/* The next allocator can be given addresses that the pager has released to the kernel. */
static inline bool is_pagers(const void *block)
{
    return pager_owns(block) && !pager_is_kernel_owned(block);
}

static THREAD_LOCAL size_t since_check;

/* Whether the next allocator can have this request with nothing more to do. Counts it if so. */
static inline bool passes_straight_on(size_t bytes)
{
    DEBUG_CHECK(bootstrap_depth || !rank_is_held(RANK_PAGER));
    size_t counted = since_check + bytes + DEFAULT_ALIGNMENT;
    if (__builtin_expect(
            bytes >= MIN_TRACKED_BYTES || counted >= BYTES_BETWEEN_CHECKS || bootstrap_depth, 0))
        return false;
    since_check = counted;
    return true;
}

/* The same for the end of a block. A bootstrap block never looks small. */
static inline bool is_small(const void *block)
{
    return __builtin_expect(glibcs_free && !bootstrap_depth && block && !pager_owns(block) &&
                                ((const size_t *)block)[-1] < MIN_TRACKED_BYTES,
                            1);
}

/*
 * Small blocks are not paged, but they count, so paged memory must make way for them. libc itself
 * never waits for that: it may hold a lock that a fork, which has the pager's, is about to take.
 */
static inline void count_unmanaged(const void *block, size_t bytes, const void *caller)
{
    since_check += is_pagers(block) ? 0 : bytes + DEFAULT_ALIGNMENT;
    if (since_check < BYTES_BETWEEN_CHECKS || !block || is_pagers(block) || bootstrap_owns(block) ||
        caller_is_exempt(caller))
        return;
    since_check = 0;
    if (is_glibcs && ((const size_t *)block)[-1] & IN_THREAD_HEAP)
        swap_note_small_block(block);
    pager_check_budget();
}

static inline void *noted(void *block, size_t bytes, const void *const *frame)
{
    count_unmanaged(block, bytes, *frame);
    scratch_note_allocation(block, bytes);
    if (bytes >= MIN_TRACKED_BYTES && block && !bootstrap_depth &&
        (tracks_unpaged || is_pagers(block)))
        post_allocation_event(is_pagers(block) ? EVENT_PAGED : EVENT_ALLOCATED, PLACE_RAM,
                              (uintptr_t)block, bytes, frame);
    return block;
}

static inline void note_end(enum ring_event_type type, void *block)
{
    if (is_pagers(block) ||
        (tracks_unpaged && block && !bootstrap_owns(block) && !bootstrap_depth &&
         NEXT(malloc_usable_size)(block) >= MIN_TRACKED_BYTES))
        post_event(type, PLACE_RAM, (uintptr_t)block, 0);
}

static inline bool is_for_pager(size_t bytes, const void *caller)
{
    return bytes >= atomic_load_explicit(&pager_threshold, memory_order_relaxed) &&
           !caller_is_exempt(caller) && !scratch_is_expected(bytes);
}

/* False if the next allocator is to serve the request. */
static inline bool serve(size_t bytes, size_t alignment, bool zeroed, const void *caller,
                         void **block)
{
    if (bootstrap_depth && alignment <= DEFAULT_ALIGNMENT) {
        *block = bootstrap_allocate(bytes);
        return true;
    }
    bool valid_alignment = alignment && (alignment & (alignment - 1)) == 0;
    if (is_for_pager(bytes, caller) && valid_alignment) {
        enum pager_answer answer = pager_allocate(bytes, alignment, zeroed, caller, block);
        if (answer == PAGER_REFUSED)
            errno = ENOMEM;
        if (answer != PAGER_DECLINED)
            return true;
    }
    return false;
}

static inline void *allocate(size_t bytes, const void *caller)
{
    void *block;
    return serve(bytes, DEFAULT_ALIGNMENT, false, caller, &block) ? block : NEXT(malloc)(bytes);
}

OUT_OF_LINE void *malloc_noted(size_t bytes, const void *const *frame)
{
    return noted(allocate(bytes, *frame), bytes, frame);
}

EXPORT void *malloc(size_t bytes)
{
    return next_malloc && passes_straight_on(bytes) ? next_malloc(bytes)
                                                    : malloc_noted(bytes, RETURN_ADDRESS_SLOT);
}

OUT_OF_LINE void *calloc_noted(size_t bytes, const void *const *frame)
{
    void *block;
    if (!serve(bytes, DEFAULT_ALIGNMENT, true, *frame, &block))
        block = NEXT(calloc)(bytes, 1);
    return noted(block, bytes, frame);
}

EXPORT void *calloc(size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || passes_straight_on(bytes))
        return NEXT(calloc)(count, size);
    return calloc_noted(bytes, RETURN_ADDRESS_SLOT);
}

EXPORT int posix_memalign(void **result, size_t alignment, size_t bytes)
{
    if (passes_straight_on(bytes))
        return NEXT(posix_memalign)(result, alignment, bytes);
    void *block = NULL;
    int error = 0;
    if (alignment < sizeof(void *) || !serve(bytes, alignment, false, *RETURN_ADDRESS_SLOT, &block))
        error = NEXT(posix_memalign)(&block, alignment, bytes);
    else if (!block)
        error = ENOMEM;
    if (!error)
        *result = noted(block, bytes, RETURN_ADDRESS_SLOT);
    return error;
}

/* `arguments` are for the next allocator's function of this name. */
#define WRAP_ALIGNED(name, alignment, parameters, arguments)                                       \
    EXPORT void *name parameters                                                                   \
    {                                                                                              \
        if (passes_straight_on(bytes))                                                             \
            return NEXT(name) arguments;                                                           \
        void *block;                                                                               \
        if (!serve(bytes, alignment, false, *RETURN_ADDRESS_SLOT, &block))                         \
            block = NEXT(name) arguments;                                                          \
        return noted(block, bytes, RETURN_ADDRESS_SLOT);                                           \
    }

WRAP_ALIGNED(aligned_alloc, alignment, (size_t alignment, size_t bytes), (alignment, bytes))
WRAP_ALIGNED(memalign, alignment, (size_t alignment, size_t bytes), (alignment, bytes))
WRAP_ALIGNED(valloc, PAGE_BYTES, (size_t bytes), (bytes))
WRAP_ALIGNED(pvalloc, PAGE_BYTES, (size_t bytes), (bytes))

static inline void release(void *block)
{
    if (is_pagers(block))
        pager_free(block);
    else if (block && !bootstrap_owns(block) && !bootstrap_depth)
        NEXT(free)(block);
}

OUT_OF_LINE void free_noted(void *block)
{
    note_end(EVENT_FREED, block);
    scratch_note_end(block);
    release(block);
}

EXPORT void free(void *block)
{
    if (is_small(block))
        glibcs_free(block);
    else if (block)
        free_noted(block);
}

/* C23's forms, which a newer libc would not pass through free. */
EXPORT void free_sized(void *block, size_t bytes);
EXPORT void free_aligned_sized(void *block, size_t alignment, size_t bytes);

void free_sized(void *block, size_t bytes)
{
    (void)bytes;
    free(block);
}

void free_aligned_sized(void *block, size_t alignment, size_t bytes)
{
    (void)alignment;
    (void)bytes;
    free(block);
}

/* glibc's other names for its own, by which a program's free or realloc passes a block on. */
EXPORT void free_in_libc(void *block) __asm__("__libc_free");
EXPORT void *realloc_in_libc(void *block, size_t bytes) __asm__("__libc_realloc");

void free_in_libc(void *block)
{
    if (is_pagers(block) || bootstrap_owns(block))
        free(block);
    else
        NEXT_NAMED(free_in_libc, "__libc_free", NULL)(block);
}

void *realloc_in_libc(void *block, size_t bytes)
{
    return is_pagers(block) || bootstrap_owns(block)
               ? realloc(block, bytes)
               : NEXT_NAMED(realloc_in_libc, "__libc_realloc", NULL)(block, bytes);
}

static size_t usable_size(void *block)
{
    if (is_pagers(block))
        return pager_usable_size(block);
    return bootstrap_owns(block) ? bootstrap_size(block) : NEXT(malloc_usable_size)(block);
}

EXPORT size_t malloc_usable_size(void *block)
{
    return usable_size(block);
}

static void *reallocate(void *block, size_t bytes, const void *caller)
{
    if (!block)
        return allocate(bytes, caller);
    bool ours = is_pagers(block) || bootstrap_owns(block);
    /* glibc maps a large block anew each time, until one of that size has been freed whole. */
    bool cuts_scratch = scratch_is(block) && bytes < MIN_TRACKED_BYTES && is_glibcs &&
                        pager_threshold <= MIN_TRACKED_BYTES;
    if (!ours && !is_for_pager(bytes, caller) && !cuts_scratch)
        return NEXT(realloc)(block, bytes);
    if (bytes == 0) {
        release(block);
        return NULL;
    }
    if (is_pagers(block) && !caller_is_exempt(caller) && pager_resize(block, bytes))
        return block;
    void *moved = allocate(bytes, caller);
    if (moved) {
        memcpy(moved, block, min_u64(bytes, usable_size(block)));
        release(block);
    }
    return moved;
}

OUT_OF_LINE void *reallocate_noted(void *block, size_t bytes, const void *const *frame)
{
    note_end(EVENT_RESIZING, block);
    void *moved = reallocate(block, bytes, *frame);
    if (bytes < MIN_TRACKED_BYTES)
        scratch_note_end(block);
    if (!moved && block && bytes && (tracks_unpaged || is_pagers(block)))
        noted(block, usable_size(block), frame); /* it has stayed as it was */
    return noted(moved, bytes, frame);
}

EXPORT void *realloc(void *block, size_t bytes)
{
    if (is_small(block) && passes_straight_on(bytes))
        return NEXT(realloc)(block, bytes);
    return reallocate_noted(block, bytes, RETURN_ADDRESS_SLOT);
}

EXPORT void *reallocarray(void *block, size_t count, size_t size)
{
    size_t bytes;
    if (!__builtin_mul_overflow(count, size, &bytes))
        return reallocate_noted(block, bytes, RETURN_ADDRESS_SLOT);
    errno = ENOMEM;
    return NULL;
}
