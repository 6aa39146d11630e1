/* Where the recorder's entries go, and how many of them. */
#pragma once

#include "tools/record/entry.h"

/*
 * What repeats is thinned as the job goes on: each type of entry has a quota, which gives it bytes
 * at a rate that falls with the job's age, so a record grows with the logarithm of its time.
 */
enum quota { QUOTA_SAMPLES, QUOTA_ALLOCATIONS, QUOTA_PHASES, QUOTA_INTERVALS, QUOTA_PEAKS, QUOTAS };

void output_begin(void (*take)(const struct entry *entry));
bool output_has_room(enum quota quota);

/* Both stamp the entry with the time. */
void output(struct entry entry);
void output_under_quota(enum quota quota, struct entry entry);
