#include "runtime/swap/found.h"

#include <sys/uio.h>

static struct range found[MAX_FOUND]; /* in order */
static size_t count;

void found_clear(void)
{
    count = 0;
}

void found_add(uintptr_t start, uintptr_t end, enum range_kind kind)
{
    if (count == MAX_FOUND)
        return;
    size_t at = count++;
    for (; at > 0 && found[at - 1].start > start; at--)
        found[at] = found[at - 1];
    found[at] = (struct range){start, end, .kind = (uint8_t)kind};
}

bool found_first(uintptr_t start, uintptr_t end, struct range *part)
{
    for (const struct range *each = found; each < found + count && each->start < end; each++) {
        struct range within = {max_u64(each->start, start), min_u64(each->end, end),
                               .kind = each->kind};
        if (within.start < within.end) {
            *part = within;
            return true;
        }
    }
    return false;
}

bool found_peek(uintptr_t address, void *into, size_t bytes)
{
    struct iovec here = {into, bytes};
    struct iovec there = {(void *)address, bytes};
    return SYS(SYS_process_vm_readv, SYS(SYS_gettid), &here, 1, &there, 1, 0) == (long)bytes;
}
