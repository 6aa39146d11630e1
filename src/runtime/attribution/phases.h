/*
 * Which phase of training a process is in: a state machine driven by the Python stack at each
 * allocation, with no hook on any module.
 *
 * A forward pass is known by its call path, the lines that lead to the outermost module. A path
 * that has led to a backward pass, or comes in every step, is training. Any other is validation,
 * once training has begun or if gradients are off.
 */
#pragma once

#include "job/event_ring.h"
#include "runtime/attribution/stack.h"

enum { KNOWN_PATHS = 256, MAX_PENDING = 16 };

/* All zeros is a process that has done nothing. */
struct phases {
    enum phase now;
    uint64_t steps;
    uint64_t call_path; /* of the pass that is under way, with whether it has gradients */
    struct known_path {
        uint64_t call_path, last_step;
        unsigned steps_in_a_row;
        bool trains;
    } known[KNOWN_PATHS];
    uint64_t pending[MAX_PENDING]; /* call paths that a backward pass would show to be training */
    unsigned pending_count;
};

void phases_see(struct phases *phases, enum activity activity, uint64_t call_path, bool with_grad);
void phases_end_step(struct phases *phases);
