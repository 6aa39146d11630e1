/*
 * The launcher's watch over the job's memory. It follows every block in the journal, and boils
 * them down to the entries of a record. There is one watch in a process.
 */
#pragma once

#include "tools/record/entry.h"

/* Gives its entries to `take`, the first of them at once. */
void recorder_begin(char *const *command, void (*take)(const struct entry *entry));

/* Often, after the census. True if the journal fills so fast that the next call should come soon.
 */
bool recorder_tick(void);

void recorder_end(struct end_entry end);

/* Whether the job has shown all the memory that it will need: a few steps, or a long calm. */
bool recorder_has_seen_enough(void);
