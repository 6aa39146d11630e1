/*
 * The recorder follows every block in the event ring, and reduces them to the entries of a record.
 * It runs in the launcher, once in a process.
 */
#pragma once

#include "tools/record/entry.h"

/* Gives its entries to `take`, the first of them at once. */
void recorder_begin(char *const *command, void (*take)(const struct entry *entry));

/*
 * Call often, after the ledger has been updated. True if the ring fills so fast that the next call
 * should come soon.
 */
bool recorder_tick(void);

void recorder_end(struct end_entry end);

/* Whether the job has shown all the memory that it will need: a few steps, or a long calm. */
bool recorder_has_seen_enough(void);
