/* Tells thrashing from a slow disk. Needs the pager's lock. */
#pragma once

#include "runtime/pager/state.h"

/* The job has asked for a unit that had been spilled. */
void thrash_note_refault(const struct unit *unit, bool scattered);

/* Call often. Warns, and stops the job if it thrashes for a minute. */
void thrash_watch(void);

void thrash_after_fork_in_child(void);
