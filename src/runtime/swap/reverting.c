#include "runtime/swap/reverting.h"

#include "job/notices.h"
#include "runtime/swap/ranges.h"
#include "runtime/swap/stillness.h"

#include <string.h>

enum { READ_WRITE = PROT_READ | PROT_WRITE, MOVING = MREMAP_MAYMOVE | MREMAP_FIXED };

/* The job's data is at stake, and its call may have no way to fail. */
static long must(long result)
{
    if (result < 0)
        stop_job(STOP_MAPPING_FAILED, (uint64_t)-result);
    return result;
}

static long map_anonymous(uintptr_t at, size_t bytes, int protection)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (at ? MAP_FIXED : 0);
    return must(SYS(SYS_mmap, at, bytes, protection, flags, -1, 0));
}

/* Puts the mapping at `source` in the part's place, in one step. */
static void move_in(struct range *part, uintptr_t source)
{
    size_t bytes = part->end - part->start;
    must(SYS(SYS_mprotect, source, bytes, part->protection));
    /* Before Linux 5.13 a file's shadow is used up, and the part is not swapped again. */
    if (part->shadow &&
        SYS(SYS_mremap, source, bytes, bytes, MOVING | MREMAP_DONTUNMAP, part->start) >= 0) {
        SYS(SYS_mprotect, source, bytes, PROT_NONE);
        return;
    }
    must(SYS(SYS_mremap, source, bytes, bytes, MOVING, part->start));
    part->shadow = 0;
}

static void note_reverted(struct range part)
{
    if (part.flags & RANGE_HUGE)
        SYS(SYS_madvise, part.start, part.end - part.start, MADV_HUGEPAGE);
    part.flags &= ~RANGE_SWAPPED;
    if (range_is_found(&part) && !part.flags)
        ranges_cut(part.start, part.end);
    else
        ranges_put(part);
}

/* Shadows that lie side by side may be of two files, and a move takes one mapping at a time. */
static struct range movable_part(struct range part)
{
    while (part.shadow && part.end - part.start > PAGE_BYTES &&
           !sys_is_one_mapping((void *)part.shadow, part.end - part.start))
        part.end = part.start + round_up((part.end - part.start) / 2, PAGE_BYTES);
    return part;
}

void revert_emptied(uintptr_t start, uintptr_t end)
{
    EACH_RANGE (part, start, end) {
        if (!(part.flags & RANGE_SWAPPED))
            continue;
        part = movable_part(part);
        if (part.shadow)
            move_in(&part, part.shadow);
        else
            map_anonymous(part.start, part.end - part.start, part.protection);
        note_reverted(part);
    }
}

static void revert_part(struct range part)
{
    size_t bytes = part.end - part.start;
    uintptr_t copy = part.shadow ? part.shadow : (uintptr_t)map_anonymous(0, bytes, PROT_NONE);
    must(SYS(SYS_mprotect, copy, bytes, READ_WRITE));
    must(SYS(SYS_mprotect, part.start, bytes, part.protection | PROT_READ));
    memcpy((void *)copy, (const void *)part.start, bytes);
    move_in(&part, copy);
    note_reverted(part);
}

void revert_whole(uintptr_t start, uintptr_t end)
{
    struct pause pause = {0};
    bool has_asked = false;
    EACH_RANGE (part, start, end) {
        if (!(part.flags & RANGE_SWAPPED))
            continue;
        /* Without a pause, only a write that races with the job's own call could be lost. */
        if (!has_asked)
            pause_begin(&pause);
        has_asked = true;
        part = movable_part(part);
        if (SYS(SYS_msync, part.start, part.end - part.start, MS_ASYNC) == 0) /* still mapped */
            revert_part(part);
    }
    if (has_asked)
        pause_end(&pause);
}
