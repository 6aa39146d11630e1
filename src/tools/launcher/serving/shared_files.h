/*
 * Files in the spill folder that stand in for shared memory. They have no name there, so nothing is
 * left however the job ends. The launcher keeps each open while a name in /dev/shm leads to it, and
 * counts it against --disk until the job has closed and unmapped it.
 */
#pragma once

#include "job/errands.h"

void shared_files_serve(struct errand_slot *errand);

/* Closes those that are no longer used. Returns how soon to do so again. */
uint64_t shared_files_review(void);

/* Removes the names that still lead here. */
void shared_files_end(void);
