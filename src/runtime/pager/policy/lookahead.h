/*
 * Turns the forecast into reuse distances, so that eviction can approximate Belady's rule: evict
 * what is needed last. A unit's distance is the RAM that it would take to get to its next use
 * without the disk: the existing data that is used before then, plus the peak of new memory.
 *
 * Say that the forecast is "touch A (100 MiB), allocate and fill 50 MiB, free those, touch B". A is
 * at distance 0, and B at 150 MiB. With a limit of 120 MiB, B cannot stay, so it is written early.
 *
 * A refresh sorts the inactive queues by distance, furthest first, and queues the absent units
 * within the horizon for reading. Distances are rounded to ticks, each a fixed part of the limit.
 */
#pragma once

#include "runtime/pager/policy/state.h"

#define DISTANCE_UNKNOWN UINT64_MAX

/* Looks ahead again if the job has moved on. */
void lookahead_refresh(struct policy *policy);
bool lookahead_is_stale(const struct policy *policy);

/* The furthest distance worth preparing for; 0 if the forecast does not reach that far. */
uint64_t lookahead_horizon(const struct policy *policy);
uint64_t lookahead_distance(const struct policy *policy, const struct unit *unit);
/* Whether it is near enough to be read ahead. */
bool lookahead_is_due(const struct policy *policy, const struct unit *unit);

/* What the job needs within that distance. */
struct demand lookahead_demand(const struct policy *policy, uint64_t distance);

void lookahead_note_prefetch(struct policy *policy, const struct unit *unit);
/* A unit that was read ahead is evicted unused. Too many set the forecast aside for a while. */
void lookahead_note_waste(struct policy *policy, const struct unit *unit);
