/*
 * When to write and read ahead, given the distances in foresight.h. A unit that must go anyway is
 * written in good time, and one that may yet get to stay only at the last moment. Needs the pager's
 * lock.
 */
#pragma once

#include "runtime/pager/state.h"

/* `ready` is the memory that is free, clean or being written. */
bool eviction_wants_write(uint64_t distance, uint64_t ready);

/* The unit to write now, or NULL. May park some. */
struct unit *eviction_next_write(uint64_t ready);

/* Whether the frame for this read will not be wanted sooner for something else. */
bool eviction_allows_read(const struct unit *wanted, uint64_t idle);
