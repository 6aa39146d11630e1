/*
 * Samples the job's accesses by page faults, and feeds them to the forecast with its allocations
 * and frees. There are no accessed bits to read, and a use of ACTIVE memory cannot be seen. So when
 * a large allocation marks the start of an operation, what earlier operations have used is
 * deactivated, even if it is not to be evicted, and its next use is a cheap fault. A token bucket
 * keeps these faults in proportion to those that the job has anyway: each unit that it moves on to
 * allows a few more. All this starts only once the job spills.
 */
#pragma once

#include "runtime/pager/policy/state.h"

void sampler_note_allocation(struct policy *policy, struct span block, uint32_t site);
void sampler_note_free(struct policy *policy, const char *block);
void sampler_note_step_end(struct policy *policy);

/* The job wants memory that is not mapped. */
void sampler_note_touch(struct policy *policy, const char *address);
/* It has moved on to so much new memory, which fills the token bucket. */
void sampler_add_credit(struct policy *policy, uint64_t bytes);

/* How much of the newest ACTIVE memory is taken to be in use, and so is left mapped. */
uint64_t sampler_window(const struct policy *policy);

/* Deactivates the oldest ACTIVE unit that can be, and returns its size, or 0. Needs no credit. */
size_t sampler_deactivate_oldest(struct policy *policy);
/* Deactivates a unit ahead of need, if there is credit. */
bool sampler_deactivate(struct policy *policy, struct unit *unit);
/* Deactivates what earlier operations have used, as far as there is credit. */
void sampler_deactivate_left_behind(struct policy *policy);
