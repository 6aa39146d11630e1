/*
 * Turns the forecast into the order of the pager's queues, and into wishes to read ahead.
 *
 * The future is measured in memory: a unit's distance is how much RAM it would take to get to its
 * next use without touching the disk. Needs the pager's lock.
 */
#pragma once

#include "runtime/pager/state.h"

#define DISTANCE_UNKNOWN UINT64_MAX

/* Looks ahead again if the job has moved on. */
void lookahead_refresh(void);
bool lookahead_is_stale(void);

/* The furthest distance worth preparing for; 0 if the forecast does not reach that far. */
uint64_t lookahead_horizon(void);

uint64_t lookahead_distance(const struct unit *unit);

/* Whether it is near enough to be read ahead. */
bool lookahead_is_due(const struct unit *unit);
void lookahead_note_fetch(const struct unit *unit);

/* A unit that was read ahead is dropped unused. Too many set the forecast aside for a while. */
void lookahead_note_waste(const struct unit *unit);

/* Within some distance. */
struct outlook {
    uint64_t growth; /* the most new memory that the job will hold at once */
    uint64_t absent; /* what it needs from the disk */
    uint64_t clean;  /* what it needs of the CLEAN units */
};

struct outlook lookahead_outlook(uint64_t distance);
