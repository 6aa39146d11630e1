/*
 * Decides what leaves RAM, and when it is written.
 *
 * Without a forecast this is second-chance LRU with a watermark, much like the kernel's active and
 * inactive lists. The oldest ACTIVE units are deactivated, and one that is still in use comes back
 * through a cheap fault. Those that stay inactive are written behind, until the memory that is free
 * or clean reaches the watermark. A frame is then taken from the oldest CLEAN unit.
 *
 * With a forecast it approximates Belady's rule, by the distances in lookahead.h. The furthest unit
 * is written first, and only once the demand within a part of its distance could not be met
 * otherwise. So a unit that must go anyway is written in good time, and one that may yet get to
 * stay only at the last moment. The queues are sorted by distance, so "oldest" means furthest.
 */
#pragma once

#include "runtime/pager/policy/state.h"

/* What is evicted next: a unit that was read ahead in vain, or else a CLEAN one. May be NULL. */
struct unit *eviction_victim(const struct policy *policy);

/* Evicts a CLEAN or PREFETCHED unit because its frame is needed. False for NULL. */
bool eviction_evict(struct policy *policy, struct unit *unit);

/* Memory is short. Evicting `bytes` allows a little more to be deactivated ahead of need. */
void eviction_note_pressure(struct policy *policy, uint64_t bytes);

/* For when nothing is inactive and a frame is needed now. False if no unit can be deactivated. */
bool eviction_deactivate_oldest(struct policy *policy);

/* Whether the memory that is free, clean or being written is below the watermark. */
bool eviction_is_below_watermark(const struct policy *policy);

/* Whether eviction_next_write is worth a call. */
bool eviction_wants_write(const struct policy *policy);
/* The DIRTY unit to write now, or NULL. May deactivate some. */
struct unit *eviction_next_write(struct policy *policy);

/* Whether the frame for reading this unit ahead will not be wanted sooner for something else. */
bool eviction_allows_prefetch(const struct policy *policy, const struct unit *queued);
