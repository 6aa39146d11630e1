/*
 * Two degrees of stillness. With the gate closed, no thread is in a call that changes a mapping, so
 * the table of ranges is true. In a pause, no other thread runs at all.
 *
 * A paused thread may hold any lock, so the one that is left takes only swap's own. Nobody else
 * holds those then: the ranges' is taken inside the gate, and a fork waits for the round.
 */
#pragma once

#include <stdbool.h>

/* For the job's threads. They nest. */
void gate_enter(void);
void gate_leave(void);

/* False, and open again, if a thread has not left it in time. */
bool gate_close(void);
void gate_open(void);
void gate_after_fork_in_child(void);

struct pause {
    struct errand_slot *errand;
    bool holds;
};

/*
 * 0 or -errno; pause_end is due either way. Two threads must not pause each other, so this needs
 * the closed gate or the ranges' lock.
 */
int pause_begin(struct pause *pause);
void pause_end(struct pause *pause);
