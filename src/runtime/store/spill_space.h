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

enum { MAX_SPILL_FILES = 32 };

/* Swap's files are mapped, and what is cached of them must never meet the store's direct I/O. */
extern struct spill_space space_for_blocks, space_for_swap;

/* -EDQUOT at the --disk limit. Any part of an extent can be released by itself. */
int spill_space_claim(struct spill_space *space, uint16_t sectors, struct extent *extent);
void spill_space_release(struct spill_space *space, struct extent extent);
struct spill_file *spill_space_file(struct spill_space *space, struct extent extent);

/* Whether no other process can read it, so that it may be overwritten. */
bool spill_space_is_private(struct spill_space *space, struct extent extent);

/* Releases all that this process has in an inherited file. */
void spill_space_leave(struct spill_space *space, unsigned file);

/* Gives the file's unused end back to the disk. */
void spill_space_trim(struct spill_space *space);

/* The lock is held from `before` to `after`. No write may be under way. */
void spill_space_before_fork(struct spill_space *space);
void spill_space_after_fork(struct spill_space *space, bool in_child);
