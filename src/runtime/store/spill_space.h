/*
 * Which sectors of which spill file are in use. A process writes only to a file of its own, and
 * reads also from those that it has inherited.
 *
 * Invariant: a sector that held data at a fork is not reused while any process descended from
 * that fork can still read it. [tests/unit/test_store.c]
 */
#pragma once

#include "base/spill_file.h"

/* A run of sectors. */
struct extent {
    uint32_t sector;
    uint32_t born; /* how many times its writer had forked */
    uint16_t sectors;
    uint8_t file;
};

/* -EDQUOT at the --disk limit. Any part of an extent can be released by itself. */
int spill_space_claim(uint16_t sectors, struct extent *extent);
void spill_space_release(struct extent extent);
struct spill_file *spill_space_file(struct extent extent);

/* Gives the file's unused end back to the disk. */
void spill_space_trim(void);

/* The lock is held from `before` to `after`. No write may be under way. */
void spill_space_before_fork(void);
void spill_space_after_fork(bool in_child);
