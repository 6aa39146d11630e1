/*
 * The addresses that swap knows of, as sorted ranges that do not overlap. A mapping that is not
 * here is never touched: whoever has made it may change it unseen, too.
 *
 * Invariants:
 *  1. Only a thread inside the gate changes the table, and it holds the table's lock. The holder of
 *     the closed gate needs no lock. [ranges_lock]
 *  2. Wherever a swap file is mapped, the table says SWAPPED. The reverse need not hold, as glibc
 *     unmaps heaps and libraries unseen. [unchecked; tests/support/programs/model.c verifies its
 * data]
 */
#pragma once

#include "base/sys.h"

/* No mapping lies from here on. calls.c parks entries there. */
#define RANGES_LIMBO ((uintptr_t)1 << 62)

enum range_kind {
    RANGE_UNKNOWN, /* in the table only to be KEPT */
    RANGE_ANONYMOUS,
    RANGE_PYTHON,
    RANGE_HEAP, /* glibc's */
    RANGE_STATIC,
    RANGE_FILE,
    RANGE_UNTRUSTED, /* anonymous; only counted */
    RANGE_SHARED,    /* and anonymous; only counted */
};

enum range_flag {
    RANGE_SWAPPED = 1 << 0,
    RANGE_KEPT = 1 << 1,
    RANGE_HUGE = 1 << 2, /* the job has asked for huge pages */
};

struct range {
    uintptr_t start, end;
    uintptr_t shadow; /* for a file's: a second mapping of it, to go back to; or 0 */
    uint8_t kind, flags;
    uint8_t protection; /* known only where it is SWAPPED */
};

/* Such a range is not seen to come or go: see found.h. */
static inline bool range_is_found(const struct range *range)
{
    return range->kind == RANGE_HEAP || range->kind == RANGE_STATIC;
}

/* Blocks signals. Returns the mask, for ranges_unlock. */
uint64_t ranges_lock(void);
void ranges_unlock(uint64_t mask);

/* The first part of a range that lies in [start, end); false if there is none. */
bool ranges_first(uintptr_t start, uintptr_t end, struct range *part);

/* The loop may change the table. */
#define EACH_RANGE(part, from, to)                                                                 \
    for (struct range part = {.end = (from)}; ranges_first(part.end, to, &part);)

/* These replace whatever was there, and leave its shadow mapped. */
void ranges_put(struct range range);
void ranges_cut(uintptr_t start, uintptr_t end);

/* The addresses have been unmapped, so their shadows go too. */
void ranges_forget(uintptr_t start, uintptr_t end);
void ranges_move(uintptr_t start, uintptr_t end, uintptr_t to);

/* Each range is a mapping or more, and a process may have only so many. */
bool ranges_are_many(void);

/* False once the table has lacked memory, and so may have missed a change. */
bool ranges_are_complete(void);

/* Whether anything has ever been SWAPPED. */
extern atomic_bool ranges_have_swapped;
