/* A set of address ranges that do not overlap. The caller locks, and owns the ranges. */
#pragma once

#include <stdint.h>

/* Put it first in a struct, so that one converts to the other. */
struct range {
    uint64_t start, bytes;
};

struct ranges {
    void *root;
};

/* Any one that overlaps, or NULL. */
void *ranges_find(const struct ranges *ranges, uint64_t start, uint64_t bytes);

void ranges_add(struct ranges *ranges, struct range *range);
void ranges_remove(struct ranges *ranges, const struct range *range);
