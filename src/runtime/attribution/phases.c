#include "runtime/attribution/phases.h"

#include "base/hash.h"

enum { ROUTINE_STEPS = 3, PROBES = 4 };

static struct known_path *look_up(struct phases *phases, uint64_t call_path)
{
    struct known_path *oldest = NULL;
    for (uint64_t probe = 0; probe < PROBES; probe++) {
        struct known_path *known = &phases->known[(call_path + probe) % KNOWN_PATHS];
        if (known->call_path == call_path)
            return known;
        if (!oldest || known->last_step < oldest->last_step)
            oldest = known;
    }
    *oldest = (struct known_path){.call_path = call_path};
    return oldest;
}

static void begin_pass(struct phases *phases, uint64_t call_path, bool with_grad)
{
    struct known_path *known = look_up(phases, call_path);
    uint64_t step = phases->steps + 1;
    if (known->last_step != step)
        known->steps_in_a_row = known->last_step + 1 == step ? known->steps_in_a_row + 1 : 1;
    known->last_step = step;

    if (known->trains && phases->now == PHASE_VALIDATION)
        phases->pending_count = 0; /* that validation has ended with no backward pass */
    if (with_grad && !known->trains && phases->pending_count < MAX_PENDING)
        phases->pending[phases->pending_count++] = call_path;
    bool trains = known->trains || known->steps_in_a_row >= ROUTINE_STEPS ||
                  (with_grad && (phases->steps == 0 || phases->now == PHASE_FORWARD));
    phases->now = trains ? PHASE_FORWARD : PHASE_VALIDATION;
    phases->call_path = call_path;
}

static void leave_pass(struct phases *phases, enum phase next)
{
    phases->now = next;
    phases->call_path = 0;
}

void phases_see(struct phases *phases, enum activity activity, uint64_t call_path, bool with_grad)
{
    /* Without modules, only a program that has never trained shows what its no_grad is for. */
    bool infers = activity == DOING_NOTHING_KNOWN && !with_grad && phases->steps == 0 &&
                  phases->now == PHASE_OTHER;
    call_path = hash_mix(call_path, with_grad) | 1;
    if (activity == DOING_BACKWARD) {
        while (phases->pending_count)
            look_up(phases, phases->pending[--phases->pending_count])->trains = true;
        leave_pass(phases, PHASE_BACKWARD);
    } else if (activity == DOING_OPTIMIZER_STEP) {
        leave_pass(phases, PHASE_OPTIMIZER);
    } else if (activity == DOING_MODULE_CALL || infers) {
        /* A training pass may turn gradients off for a while. */
        if (call_path != phases->call_path && (with_grad || phases->now != PHASE_FORWARD))
            begin_pass(phases, call_path, with_grad);
    } else if (phases->now == PHASE_BACKWARD && activity == DOING_NOTHING_KNOWN) {
        leave_pass(phases, PHASE_OTHER);
    }
}

void phases_end_step(struct phases *phases)
{
    phases->steps++;
    phases->pending_count = 0;
    leave_pass(phases, PHASE_OTHER);
}
