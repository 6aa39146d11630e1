#include "runtime/gpu/driver/ranges.h"

#include "base/sys.h"

#include <search.h>

/* Overlapping ranges are equal. */
static int compare(const void *left, const void *right)
{
    const struct range *a = left;
    const struct range *b = right;
    return a->start + a->bytes <= b->start ? -1 : b->start + b->bytes <= a->start;
}

void *ranges_find(const struct ranges *ranges, uint64_t start, uint64_t bytes)
{
    struct range **found = tfind(&(struct range){start, bytes}, &ranges->root, compare);
    return found ? *found : NULL;
}

void ranges_add(struct ranges *ranges, struct range *range)
{
    CHECK(tsearch(range, &ranges->root, compare));
}

void ranges_remove(struct ranges *ranges, const struct range *range)
{
    tdelete(range, &ranges->root, compare);
}
