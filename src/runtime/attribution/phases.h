/*
 * Which phase of training a process is in, judged from its allocations, with no hook on any module.
 *
 * A forward pass is known by its entry: the lines that lead to it. One that has led to a backward
 * pass, or comes in every step, is training. Any other is validation, once training has begun or if
 * gradients are off.
 */
#pragma once

#include "job/event_ring.h"
#include "runtime/attribution/stack.h"

enum { KNOWN_ENTRIES = 256, MOST_PENDING = 16 };

/* All zeros is a process that has done nothing. */
struct phases {
    enum phase now;
    uint64_t steps;
    uint64_t entry; /* of the pass that is under way, with whether it has gradients */
    struct known_entry {
        uint64_t entry, last_step;
        unsigned steps_in_a_row;
        bool trains;
    } known[KNOWN_ENTRIES];
    uint64_t pending[MOST_PENDING]; /* entries that a backward pass would show to be training */
    unsigned pending_count;
};

void phases_see(struct phases *phases, enum activity activity, uint64_t entry, bool with_grad);
void phases_end_step(struct phases *phases);
