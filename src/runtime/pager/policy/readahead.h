/*
 * Reads the job's access pattern from its faults, to choose the grain and the depth of read-ahead.
 * Needs the pager's lock.
 */
#pragma once

#include "runtime/pager/state.h"

enum direction {
    DIRECTION_START,     /* at the beginning of a block */
    DIRECTION_FORWARD,   /* coming from the unit before */
    DIRECTION_BACKWARD,  /* coming from the unit after */
    DIRECTION_SCATTERED, /* most of the unit will probably not be used */
};

/* The job needs the unit at `address`, which it has not used since it was last brought in. */
enum direction readahead_observe(const char *address);

/* Notes on the unit that it has been entered there. Call after any change of grain. */
void readahead_mark(const char *address);

/* Notes the time on a unit that has been read ahead, and tells whether its turn has long passed. */
void readahead_mark_prefetched(struct unit *unit);
bool readahead_was_wrong_about(const struct unit *fetched);

/* How many places the job works on at once. */
unsigned readahead_streams(void);

/* The largest grain at which all those places fit into the allowance. */
enum unit_size readahead_unit_size(void);

/* How many units of this size to keep ahead of each of those places. */
unsigned readahead_depth(size_t unit_bytes);
