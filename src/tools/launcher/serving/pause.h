/*
 * Holds a process still while one of its threads swaps. The others are stopped with ptrace, which
 * needs no signal and no handler, and is not reported to the process's parent.
 *
 * Invariant: between the answer and the asker's DONE, no other thread of the process runs, in user
 * space or in a system call. If the launcher is killed meanwhile, so is the process.
 * [tests/integration/swap]
 */
#pragma once

#include "job/errands.h"

/* On a thread that ends afterwards: that lets go of whatever has failed to stop. */
void pause_serve(struct errand_slot *errand);

/* A traced thread that dies stays a zombie until it is collected. Leaves `child` to its parent. */
void pause_collect_the_dead(int child);
