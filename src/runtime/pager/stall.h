/* The time in which at least one of the job's threads waits for the disk. Needs the lock. */
#pragma once

#include <stdint.h>

void stall_begin(void);
void stall_end(void);

/* Waits, as a stall and without the lock, for `pager.changed`. */
void stall_wait(uint64_t timeout);

/* This process's nanoseconds so far. */
uint64_t stall_total(void);

void stall_after_fork_in_child(void);
