/* What the job's calls on its mappings mean for the table of ranges, and for swapped pages. */
#include "job/tuning.h"
#include "runtime/swap/ranges.h"
#include "runtime/swap/reverting.h"
#include "runtime/swap/state.h"
#include "runtime/swap/stillness.h"
#include "runtime/swap/swap.h"

#include <linux/magic.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>

/* Newer than the oldest headers that we build with. */
enum { DONTNEED_LOCKED = 24, GUARD_INSTALL = 102 };

/*
 * Once the kernel has unmapped a range, another thread can be given its addresses. So its entries
 * wait at addresses that no mapping can have, until the call's result says where they belong.
 */
#define LIMBO_BYTES ((uintptr_t)1 << 48)
enum { LIMBOS = 1 << 13 };

static _Atomic uint64_t mapped_bytes, largest_bytes, largest_mapper;

uint64_t swap_mapped_bytes(void)
{
    return mapped_bytes;
}

uintptr_t swap_largest_mapper(void)
{
    return largest_mapper;
}

bool swap_is_in_file(const void *address)
{
    struct range part;
    gate_enter();
    uint64_t mask = ranges_lock();
    bool is_known = ranges_first((uintptr_t)address, (uintptr_t)address + 1, &part);
    ranges_unlock(mask);
    gate_leave();
    return is_known && part.kind == RANGE_FILE;
}

uint64_t swap_shared_bytes(void)
{
    uint64_t bytes = 0;
    gate_enter();
    uint64_t mask = ranges_lock();
    EACH_RANGE (part, 0, RANGES_LIMBO)
        bytes += part.kind == RANGE_SHARED ? part.end - part.start : 0;
    ranges_unlock(mask);
    gate_leave();
    return bytes;
}

/* Empty where the kernel will refuse the call. */
static struct range pages_at(long address, long bytes)
{
    uintptr_t start = (uintptr_t)address;
    if (start % PAGE_BYTES || start >= RANGES_LIMBO / 2 || (uintptr_t)bytes >= LIMBO_BYTES)
        return (struct range){0};
    return (struct range){.start = start, .end = start + round_up((uintptr_t)bytes, PAGE_BYTES)};
}

static void keep(uintptr_t start, uintptr_t end)
{
    uintptr_t done = start;
    EACH_RANGE (part, start, end) {
        ranges_put((struct range){done, part.start, .flags = RANGE_KEPT});
        /* It is never rewritten now, and what a fork gets of it is the job's to say. */
        if ((part.flags & (RANGE_SWAPPED | RANGE_KEPT)) == RANGE_SWAPPED)
            SYS(SYS_madvise, part.start, part.end - part.start, MADV_DOFORK);
        part.flags |= RANGE_KEPT;
        ranges_put(part);
        done = part.end;
    }
    ranges_put((struct range){done, end, .flags = RANGE_KEPT});
}

static void keep_bytes(uintptr_t address, size_t bytes)
{
    struct range pages =
        pages_at((long)(address - address % PAGE_BYTES), (long)(bytes + address % PAGE_BYTES));
    uint64_t mask = ranges_lock();
    keep(pages.start, pages.end);
    ranges_unlock(mask);
}

void swap_keep(const void *address, size_t bytes)
{
    gate_enter();
    keep_bytes((uintptr_t)address, bytes);
    gate_leave();
}

/* For whatever would map over these pages on the table's word. */
static uint64_t lock_amended(struct range pages)
{
    uint64_t mask = ranges_lock();
    swap_forget_what_has_gone(pages.start, pages.end);
    return mask;
}

static void revert(struct range pages)
{
    if (!ranges_have_swapped)
        return;
    uint64_t mask = lock_amended(pages);
    revert_whole(pages.start, pages.end);
    ranges_unlock(mask);
}

static void set_huge(struct range pages, bool is_huge)
{
    uint64_t mask = ranges_lock();
    EACH_RANGE (part, pages.start, pages.end) {
        part.flags = is_huge ? part.flags | RANGE_HUGE : part.flags & ~RANGE_HUGE;
        ranges_put(part);
    }
    ranges_unlock(mask);
}

static bool is_anonymous(struct range pages)
{
    uintptr_t known = 0;
    uint64_t mask = lock_amended(pages);
    EACH_RANGE (part, pages.start, pages.end)
        known += part.kind < RANGE_FILE && !(part.flags & RANGE_KEPT) ? part.end - part.start : 0;
    ranges_unlock(mask);
    return known == pages.end - pages.start;
}

/* With many mappings already, zeros are written in place of another one. */
static void purge(struct range pages, long *advice)
{
    struct range part;
    if (!ranges_have_swapped || !pages.start)
        return;
    uint64_t mask = lock_amended(pages);
    if (ranges_are_many() && pages.end - pages.start < HUGE_PAGE_BYTES &&
        ranges_first(pages.start, pages.end, &part) && part.start == pages.start &&
        part.end == pages.end && part.kind != RANGE_FILE && part.flags & RANGE_SWAPPED &&
        part.protection & PROT_WRITE) {
        memset((void *)part.start, 0, part.end - part.start);
        *advice = MADV_NORMAL;
    } else {
        revert_emptied(pages.start, pages.end);
    }
    ranges_unlock(mask);
}

static void before_advice(struct range pages, long *advice)
{
    switch ((int)*advice) {
    case MADV_FREE:
        /* Pages that are freed lazily would be written out like any others. */
        if (ranges_have_swapped && is_anonymous(pages)) {
            *advice = MADV_DONTNEED;
            purge(pages, advice);
        } else {
            revert(pages);
        }
        break;
    case MADV_DONTNEED:
    case DONTNEED_LOCKED:
        purge(pages, advice);
        break;
    case MADV_HUGEPAGE:
    case MADV_NOHUGEPAGE:
        set_huge(pages, (int)*advice == MADV_HUGEPAGE);
        break;
    case MADV_WIPEONFORK:
    case GUARD_INSTALL:
        revert(pages);
        keep_bytes(pages.start, pages.end - pages.start);
        break;
    case MADV_DONTFORK:
    case MADV_DOFORK:
        keep_bytes(pages.start, pages.end - pages.start);
        break;
    default:
        break;
    }
}

static void send_to_limbo(struct mapping_call *call, struct range pages)
{
    static atomic_uint turn;
    struct range part;
    uint64_t mask = ranges_lock();
    if (ranges_first(pages.start, pages.end, &part)) {
        call->limbo = RANGES_LIMBO + turn++ % LIMBOS * LIMBO_BYTES;
        if (call->number == SYS_munmap)
            mapped_bytes = sub_sat(mapped_bytes, pages.end - pages.start);
        ranges_move(pages.start, pages.end, call->limbo + (pages.start - call->arguments[0]));
    }
    ranges_unlock(mask);
}

static void before_remap(struct mapping_call *call, struct range pages)
{
    const long *a = call->arguments;
    struct range wanted = pages_at(a[0], a[2]);
    if (a[3] & MREMAP_DONTUNMAP)
        revert(pages);
    else if (wanted.end > pages.end && pages.end > pages.start) /* growth continues the last page */
        revert((struct range){.start = pages.end - PAGE_BYTES, .end = pages.end});
    if (!(a[3] & MREMAP_MAYMOVE)) /* other threads may go on using what stays */
        pages.start = min_u64(wanted.end, pages.end);
    send_to_limbo(call, pages);
}

void swap_before_call(struct mapping_call *call)
{
    long *a = call->arguments;
    struct range pages = pages_at(a[0], a[1]);
    gate_enter();
    switch (call->number) {
    case SYS_munmap:
        send_to_limbo(call, pages);
        break;
    case SYS_mremap:
        before_remap(call, pages);
        break;
    case SYS_madvise:
        before_advice(pages, &a[2]);
        break;
    case SYS_mprotect:
    case SYS_pkey_mprotect:
        if (a[2] & PROT_EXEC) /* the spill folder may be mounted noexec */
            revert(pages);
        if (call->number == SYS_pkey_mprotect && (int)a[3] != -1) {
            revert(pages);
            keep_bytes(pages.start, pages.end - pages.start);
        }
        break;
    case SYS_mlock:
    case SYS_mlock2:
        keep_bytes((uintptr_t)a[0], (size_t)a[1]);
        break;
    default:
        break;
    }
}

/* Unmapping a page of shared memory would only hide it. */
static bool is_plain_file(int fd, bool is_shared)
{
    struct stat status = {0};
    struct statfs system = {0};
    return SYS(SYS_fstat, fd, &status) == 0 && S_ISREG(status.st_mode) &&
           SYS(SYS_fstatfs, fd, &system) == 0 && system.f_type != HUGETLBFS_MAGIC &&
           (!is_shared || system.f_type != TMPFS_MAGIC);
}

static enum range_kind kind_of(const struct mapping_call *call)
{
    const long *a = call->arguments;
    bool is_shared = a[3] & MAP_SHARED;
    if (call->mapper == MAPPER_UNKNOWN ||
        a[3] & (MAP_STACK | MAP_GROWSDOWN | MAP_HUGETLB | MAP_LOCKED))
        return RANGE_UNKNOWN;
    if (!(a[3] & MAP_ANONYMOUS))
        return call->mapper != MAPPER_UNTRUSTED && (size_t)a[1] >= MIN_SWAPPED_FILE_BYTES &&
                       is_plain_file((int)a[4], is_shared)
                   ? RANGE_FILE
                   : RANGE_UNKNOWN;
    if (is_shared)
        return (size_t)a[1] >= MIN_MOVED_SHARED_BYTES ? RANGE_SHARED : RANGE_UNKNOWN;
    /* An allocator commits parts of its reserve by mapping over them. */
    if ((a[3] & MAP_TYPE) != MAP_PRIVATE ||
        ((size_t)a[1] < MIN_SWAPPED_BYTES && !(a[3] & MAP_FIXED)))
        return RANGE_UNKNOWN;
    return call->mapper == MAPPER_INTERPRETER ? RANGE_PYTHON
           : call->mapper == MAPPER_TRUSTED   ? RANGE_ANONYMOUS
                                              : RANGE_UNTRUSTED;
}

static void after_map(const struct mapping_call *call, long start)
{
    const long *a = call->arguments;
    struct range range = pages_at(start, a[1]);
    range.kind = (uint8_t)kind_of(call);
    if (!range.kind && !(a[3] & MAP_FIXED) && !ranges_have_swapped)
        return;
    uint64_t mask = ranges_lock();
    if (range.kind == RANGE_FILE && a[2] & PROT_WRITE && !(a[3] & MAP_SHARED) &&
        !ranges_are_many() && sys_soft_limit(RLIMIT_AS) == UINT64_MAX) {
        long shadow = SYS(SYS_mmap, 0, a[1], PROT_NONE, MAP_PRIVATE | MAP_NORESERVE, a[4], a[5]);
        range.shadow = shadow < 0 ? 0 : (uintptr_t)shadow;
    }
    ranges_forget(range.start, range.end);
    if (range.kind)
        ranges_put(range);
    ranges_unlock(mask);
    if (range.kind == RANGE_FILE || (range.kind && a[2] & PROT_WRITE))
        mapped_bytes += (size_t)a[1];
    if ((range.kind == RANGE_ANONYMOUS || range.kind == RANGE_UNTRUSTED) &&
        (size_t)a[1] > largest_bytes) {
        largest_bytes = (size_t)a[1];
        largest_mapper = (uintptr_t)call->caller;
    }
}

static void after_remap(const struct mapping_call *call, long result)
{
    const long *a = call->arguments;
    struct range now = pages_at(result, a[2]);
    size_t kept = min_u64(round_up((size_t)a[1], PAGE_BYTES), now.end - now.start);
    struct range last;
    if (call->limbo && a[3] & MREMAP_MAYMOVE) {
        ranges_forget(now.start, now.end);
        ranges_move(call->limbo, call->limbo + kept, now.start);
    } else if (a[3] & MREMAP_FIXED) {
        ranges_forget(now.start, now.end);
    }
    if (kept && ranges_first(now.start + kept - PAGE_BYTES, now.start + kept, &last) &&
        now.start + kept < now.end) {
        ranges_put((struct range){now.start + kept, now.end, .kind = last.kind,
                                  .flags = last.flags & ~RANGE_SWAPPED});
        mapped_bytes += now.end - now.start - kept;
    }
}

static void after_protect(struct range pages, int protection)
{
    if (protection & PROT_WRITE)
        mapped_bytes += pages.end - pages.start;
    if (!ranges_have_swapped)
        return;
    uint64_t mask = ranges_lock();
    EACH_RANGE (part, pages.start, pages.end) {
        part.protection = (uint8_t)protection;
        ranges_put(part);
    }
    ranges_unlock(mask);
}

void swap_after_call(const struct mapping_call *call, long result)
{
    const long *a = call->arguments;
    if (call->limbo || call->number == SYS_mremap) {
        uint64_t mask = ranges_lock();
        if (result < 0 && call->limbo)
            ranges_move(call->limbo, call->limbo + LIMBO_BYTES, (uintptr_t)a[0]);
        if (result >= 0 && call->number == SYS_mremap)
            after_remap(call, result);
        if (call->limbo)
            ranges_forget(call->limbo, call->limbo + LIMBO_BYTES);
        ranges_unlock(mask);
    } else if (result >= 0 && call->number == SYS_mmap) {
        after_map(call, result);
    } else if (result >= 0 && (call->number == SYS_mprotect || call->number == SYS_pkey_mprotect)) {
        after_protect(pages_at(a[0], a[1]), (int)a[2]);
    }
    gate_leave();
}
