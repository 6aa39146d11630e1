/*
 * The pager's policy, as its mechanism calls it. It has four parts, each built on those above it:
 *
 *   readahead.h       counts the job's sequential streams, and reads ahead of each
 *   access_sampler.h  tells the forecast what the job does
 *   lookahead.h       turns the forecast into each unit's distance from its next use
 *   eviction.h        decides what is written and what is evicted
 *
 * thrash.h stands apart: it only judges how well all that is going.
 */
#pragma once

#include "runtime/pager/policy/access_sampler.h"
#include "runtime/pager/policy/eviction.h"
#include "runtime/pager/policy/readahead.h"

/* For a policy that is all zeros but for `table`, `limit` and `is_disabled`. */
void policy_init(struct policy *policy, const struct policy_hooks *hooks, uint64_t ram);
void policy_destroy(struct policy *policy);

/* Returns whether the workers should call policy_refresh. */
bool policy_note_allocation(struct policy *policy, struct span block, uint32_t site);

struct fault_outcome {
    struct unit *unit;        /* at the address, after any change of the unit size */
    enum direction direction; /* if the unit is ABSENT, PREFETCH_QUEUED or PREFETCHED */
    bool has_work;            /* for the workers */
};

/* The job wants the unit at `address`, which is not busy. Call before the unit is mapped. */
struct fault_outcome policy_note_fault(struct policy *policy, const char *address);

/* The same for a fresh chunk that is mapped along with a fault's, and so has none of its own. */
bool policy_note_fault_around(struct policy *policy, const char *address);

/* For a worker, before it looks for a unit to read or write. */
void policy_refresh(struct policy *policy);

/* The PREFETCH_QUEUED unit to read now, if a frame can be had without waiting; or NULL. */
struct unit *policy_next_prefetch(struct policy *policy);
/* These take it to LOADING, and on to PREFETCHED. */
void policy_begin_prefetch(struct policy *policy, struct unit *unit);
void policy_end_prefetch(struct policy *policy, struct unit *unit);
