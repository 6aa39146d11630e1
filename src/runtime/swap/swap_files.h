/*
 * The files that swapped memory is mapped from. Their space is given out in cells, and the kernel's
 * list of mappings says which are still in use. All of this needs the round's lock.
 *
 * Invariant: a cell is written only where this process alone maps it, under pages that have private
 * copies. So no write changes what anybody reads. [tests/integration/swap]
 */
#pragma once

#include "runtime/store/spill_space.h"
#include "runtime/swap/survey.h"

#define CELL_BYTES (64 * KIB)

struct place {
    struct spill_file *file;
    uint64_t offset;
};

/* Where an address's contents lie; false if the mapping is not of a swap file. */
bool swap_files_place_of(const struct mapping *mapping, uintptr_t address, struct place *place);

/* Whether that may be overwritten. It may not once a fork has shared it. */
bool swap_files_is_private(struct place place, size_t bytes);

/* Space for no more than a granule. It is taken back unless it is mapped by the next sweep. */
int swap_files_claim(size_t bytes, struct place *place);

/* Learns the numbers by which the last survey names the files. The table's lock will do for this.
 */
void swap_files_identify(void);

/* Releases what is not mapped any more. For a survey that was taken in a pause. */
void swap_files_sweep(const struct survey *survey);

/* The bytes that this process has in a file of its own. */
uint64_t swap_files_bytes(void);

void swap_files_after_fork_in_child(void);
