/* mmap and its kin: large private anonymous mappings go to the pager. */
#include "base/sys.h"
#include "job/job.h"
#include "job/tuning.h"
#include "runtime/attribution/attribution.h"
#include "runtime/pager/pager.h"
#include "runtime/preload/async_io.h"
#include "runtime/preload/callers.h"
#include "runtime/preload/mappers.h"
#include "runtime/preload/mapping_calls.h"
#include "runtime/preload/remap.h"
#include "runtime/preload/shared_memory.h"
#include "runtime/preload/wrap.h"

#include <errno.h>
#include <stdarg.h>
#include <sys/mman.h>

/* Above Python's arenas, whose small objects are passed to every kind of system call. */
#define MIN_REGION_BYTES (2 * MIB)

enum {
    READ_WRITE = PROT_READ | PROT_WRITE,
    PLAIN_MEMORY = MAP_PRIVATE | MAP_ANONYMOUS,
};

/* Any other flag or protection marks a stack, an allocator's reserve or something shared. */
static bool is_for_pager(size_t bytes, int protection, int flags, const void *caller)
{
    static _Atomic uint64_t mapped;
    if (bytes < MIN_REGION_BYTES || protection != READ_WRITE ||
        (flags & ~MAP_POPULATE) != PLAIN_MEMORY || pager_threshold == SIZE_MAX ||
        caller_is_exempt(caller))
        return false;
    return atomic_fetch_add(&mapped, bytes) + bytes > budget_ram() / UNPAGED_MMAP_DIVISOR;
}

static void note_mapped_file(void *mapping, size_t bytes, int flags, int fd, off_t offset)
{
    char path[48];
    budget_note_mapped_file(bytes);
    if (!(flags & MAP_SHARED) || !job)
        return;
    procfs_descriptor_target(fd, path, sizeof path);
    enum device_use use = pager_device_at(path);
    if (use == USES_RDMA)
        pager_disable(DISABLED_RDMA);
    else if (use == USES_IO_URING)
        async_io_note_mapping(fd, offset, mapping);
}

static void *fail(int error)
{
    errno = error;
    return MAP_FAILED;
}

static void *map_as_asked(void *address, size_t bytes, int protection, int flags, int fd,
                          off_t offset, const void *const *frame)
{
    void *mapping = NULL;
    if (!address && !offset && is_for_pager(bytes, protection, flags, *frame)) {
        enum pager_answer answer = pager_map(bytes, *frame, &mapping);
        if (answer == PAGER_ALLOCATED)
            post_allocation_event(EVENT_PAGED, PLACE_RAM, (uintptr_t)mapping, bytes, frame);
        if (answer != PAGER_DECLINED)
            return answer == PAGER_ALLOCATED ? mapping : fail(ENOMEM);
    }
    if (job && (flags & (MAP_SHARED | MAP_ANONYMOUS)) == MAP_SHARED &&
        shared_memory_was_left_behind(fd))
        return fail(ESTALE);
    if (flags & MAP_FIXED)
        pager_release_to_kernel(address, bytes, true);
    mapping = NEXT(mmap)(address, bytes, protection, flags, fd, offset);
    if (mapping != MAP_FAILED && !(flags & MAP_ANONYMOUS))
        note_mapped_file(mapping, bytes, flags, fd, offset);
    return mapping;
}

static void *map(void *address, size_t bytes, int protection, int flags, int fd, off_t offset,
                 const void *const *frame)
{
    /* What is only read can be dropped whoever has mapped it. */
    bool is_only_read = !(flags & MAP_ANONYMOUS) && (flags & MAP_SHARED || protection == PROT_READ);
    struct mapping_call call = {
        .number = SYS_mmap,
        .arguments = {(long)address, (long)bytes, protection, flags, fd, offset},
        .mapper = !job || (bytes < MIN_SWAPPED_BYTES && !(flags & MAP_FIXED)) ? MAPPER_UNKNOWN
                  : is_only_read                                              ? MAPPER_TRUSTED
                                 : mapper_of(*frame, bytes, !(flags & MAP_ANONYMOUS)),
        .caller = *frame,
    };
    swap_before_call(&call);
    return (void *)end_mapping_call(
        &call, (long)map_as_asked(address, bytes, protection, flags, fd, offset, frame));
}

EXPORT void *mmap(void *address, size_t bytes, int protection, int flags, int fd, off_t offset)
{
    const void *const *frame = RETURN_ADDRESS_SLOT;
    bool may_be_file = (flags & ~MAP_POPULATE) == (MAP_SHARED | MAP_ANONYMOUS) && !offset &&
                       protection == READ_WRITE && !caller_is_exempt(*frame);
    int file = may_be_file ? shared_memory_file_for(bytes) : -1;
    void *mapping = file < 0 ? map(address, bytes, protection, flags, fd, offset, frame)
                             : map(address, bytes, protection, MAP_SHARED, file, 0, frame);
    if (file >= 0)
        SYS(SYS_close, file);
    watch_if_worthwhile(swap_mapped_bytes(), *frame);
    return mapping;
}

EXPORT void *mmap64(void *address, size_t bytes, int protection, int flags, int fd, off_t offset)
    __attribute__((alias("mmap")));

static bool is_valid_range(const void *address, size_t bytes)
{
    return (uintptr_t)address % PAGE_BYTES == 0 && bytes > 0 && bytes <= PTRDIFF_MAX;
}

static int unmap(void *address, size_t bytes)
{
    if (!pager_overlaps(address, bytes))
        return NEXT(munmap)(address, bytes);
    if (!is_valid_range(address, bytes))
        return (int)as_libc_result(-EINVAL);
    post_event(EVENT_FREED, PLACE_RAM, (uintptr_t)address, 0);
    pager_unmap(address, bytes);
    return 0;
}

EXPORT int munmap(void *address, size_t bytes)
{
    if (attribution_has_mapped_weights && swap_is_in_file(address))
        post_event(EVENT_UNMAPPED, PLACE_RAM, (uintptr_t)address, bytes);
    BEGIN_MAPPING_CALL(SYS_munmap, (long)address, (long)bytes);
    return (int)end_mapping_call(&call, unmap(address, bytes));
}

static void *resize_region(char *region, size_t bytes, size_t new_bytes, bool may_move,
                           const void *const *frame)
{
    if (new_bytes < bytes)
        pager_unmap(region + new_bytes, bytes - new_bytes);
    if (new_bytes <= bytes || pager_extend(region, bytes, new_bytes)) {
        post_event(EVENT_RESIZING, PLACE_RAM, (uintptr_t)region, 0);
        post_allocation_event(EVENT_PAGED, PLACE_RAM, (uintptr_t)region, new_bytes, frame);
        return region;
    }
    if (!may_move)
        return fail(ENOMEM);
    void *moved = map(NULL, new_bytes, READ_WRITE, PLAIN_MEMORY, -1, 0, frame);
    if (moved != MAP_FAILED) {
        pager_copy_region(moved, region, bytes);
        post_event(EVENT_FREED, PLACE_RAM, (uintptr_t)region, 0);
        pager_unmap(region, bytes);
    }
    return moved;
}

static void *remap(void *address, size_t bytes, size_t new_bytes, int flags, void *target,
                   const void *const *frame)
{
    if (pager_owns(address) && !(flags & ~MREMAP_MAYMOVE) && is_valid_range(address, bytes) &&
        is_valid_range(address, new_bytes) && pager_is_region(address, round_up(bytes, PAGE_BYTES)))
        return resize_region(address, round_up(bytes, PAGE_BYTES), round_up(new_bytes, PAGE_BYTES),
                             flags, frame);
    pager_release_to_kernel(address, bytes, false);
    if (flags & MREMAP_FIXED)
        pager_release_to_kernel(target, new_bytes, true);
    /* What overwrites libc's mremap calls syscall(2), which comes back here for our addresses. */
    void *moved =
        pager_overlaps(address, bytes) || pager_overlaps(target, new_bytes)
            ? (void *)as_libc_result(SYS(SYS_mremap, address, bytes, new_bytes, flags, target))
            : NEXT(mremap)(address, bytes, new_bytes, flags, target);
    if (moved == MAP_FAILED && errno == EFAULT && pager_range.bytes)
        moved = (void *)as_libc_result(remap_in_parts(address, bytes, new_bytes, flags, target));
    return moved;
}

EXPORT void *mremap(void *address, size_t bytes, size_t new_bytes, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    void *target = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? va_arg(arguments, void *) : NULL;
    va_end(arguments);
    BEGIN_MAPPING_CALL(SYS_mremap, (long)address, (long)bytes, (long)new_bytes, flags);
    return (void *)end_mapping_call(
        &call, (long)remap(address, bytes, new_bytes, flags, target, RETURN_ADDRESS_SLOT));
}
