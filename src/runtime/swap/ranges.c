#include "runtime/swap/ranges.h"

#include "base/lock.h"
#include "base/procfs.h"
#include "job/notices.h"

#include <errno.h>
#include <string.h>

enum { FIRST_CAPACITY = 128 };

/* Most processes need no more than the first, which costs them no mapping. */
static struct range first_table[FIRST_CAPACITY];
static struct range *table = first_table;
static size_t count, capacity = FIRST_CAPACITY;
static bool is_incomplete;
static struct lock lock = {.rank = RANK_SWAP_RANGES};

atomic_bool ranges_have_swapped;

uint64_t ranges_lock(void)
{
    uint64_t mask = sys_block_signals();
    lock_acquire(&lock);
    return mask;
}

void ranges_unlock(uint64_t mask)
{
    lock_release(&lock);
    sys_set_signal_mask(mask);
}

bool ranges_are_many(void)
{
    return count > FIRST_CAPACITY && count > procfs_mapping_limit() / 8;
}

bool ranges_are_complete(void)
{
    return !is_incomplete;
}

/* The first range that ends after `address`. */
static size_t search(uintptr_t address)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (table[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct range clipped(struct range range, uintptr_t start, uintptr_t end)
{
    start = max_u64(range.start, start);
    range.shadow += range.shadow ? start - range.start : 0;
    range.start = start;
    range.end = min_u64(range.end, end);
    return range;
}

bool ranges_first(uintptr_t start, uintptr_t end, struct range *part)
{
    size_t at = search(start);
    if (start >= end || at == count || table[at].start >= end)
        return false;
    *part = clipped(table[at], start, end);
    return true;
}

static bool has_room(size_t wanted)
{
    if (wanted <= capacity)
        return true;
    struct range *larger = sys_table(4 * capacity * sizeof *table);
    if (!larger && ranges_have_swapped)
        stop_job(STOP_MAPPING_FAILED, ENOMEM);
    if (!larger)
        return false;
    memcpy(larger, table, count * sizeof *table);
    if (table != first_table)
        sys_unmap(table, capacity * sizeof *table);
    table = larger;
    capacity *= 4;
    return true;
}

static bool continues(const struct range *low, const struct range *high)
{
    return low->end == high->start && low->kind == high->kind && low->flags == high->flags &&
           low->protection == high->protection &&
           high->shadow == (low->shadow ? low->shadow + (low->end - low->start) : 0);
}

/* Puts `inserted`, if it is not NULL, in place of [start, end). */
static void splice(uintptr_t start, uintptr_t end, const struct range *inserted)
{
    size_t from = search(start - (start > 0));
    size_t to = search(end);
    to += to < count && table[to].start <= end;
    struct range parts[3];
    size_t used = 0;
    if (from < to && table[from].start < start)
        parts[used++] = clipped(table[from], 0, start);
    if (inserted && used && continues(&parts[0], inserted))
        parts[0].end = end;
    else if (inserted)
        parts[used++] = *inserted;
    if (from < to && table[to - 1].end > end) {
        parts[used] = clipped(table[to - 1], end, UINTPTR_MAX);
        if (used && continues(&parts[used - 1], &parts[used]))
            parts[used - 1].end = parts[used].end;
        else
            used++;
    }
    if (!has_room(count - (to - from) + used)) {
        is_incomplete = true;
        return;
    }
    memmove(table + from + used, table + to, (count - to) * sizeof *table);
    memcpy(table + from, parts, used * sizeof *table);
    count = count - (to - from) + used;
}

void ranges_put(struct range range)
{
    if (range.flags & RANGE_SWAPPED)
        ranges_have_swapped = true;
    else
        range.protection = 0; /* so that neighbours merge */
    if (range.start < range.end)
        splice(range.start, range.end, &range);
}

void ranges_cut(uintptr_t start, uintptr_t end)
{
    if (start < end)
        splice(start, end, NULL);
}

void ranges_forget(uintptr_t start, uintptr_t end)
{
    EACH_RANGE (part, start, end)
        sys_unmap((void *)part.shadow, part.end - part.start);
    ranges_cut(start, end);
}

void ranges_move(uintptr_t start, uintptr_t end, uintptr_t to)
{
    EACH_RANGE (part, start, end) {
        struct range moved = part;
        moved.start += to - start;
        moved.end += to - start;
        ranges_forget(moved.start, moved.end);
        ranges_put(moved);
    }
    ranges_cut(start, end);
}
