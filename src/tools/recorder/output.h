/* Where the watch's entries go, and how many of them. */
#pragma once

#include "tools/record/entry.h"

/*
 * What repeats is thinned as the job goes on: a ration gives each stream bytes at a rate that falls
 * with the job's age, so a record grows with the logarithm of its time.
 */
enum ration {
    RATION_SAMPLES,
    RATION_ALLOCATIONS,
    RATION_PHASES,
    RATION_SPANS,
    RATION_PEAKS,
    RATIONS
};

void output_begin(void (*take)(const struct entry *entry));
bool output_has_room(enum ration ration);

/* Both stamp the entry with the time. */
void output(struct entry entry);
void output_rationed(enum ration ration, struct entry entry);
