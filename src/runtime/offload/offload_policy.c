#include "runtime/offload/offload_policy.h"

#include "base/sys.h"

/* As fractions of the limit. */
enum {
    FRAGMENTATION_FRACTION = 32,
    WINDOW_FRACTION = 16,
    MOST_SURPRISE_FRACTION = 2,
    MOST_WASTE_FRACTION = 2,
    LARGE_BURST_FRACTION = 4,
    ASSUMED_FRACTION = 64,
    ASSUMED_OF_ROOM = 8, /* this one of what is left of it */
};

/* A cache that has stayed short of the limit for this many steps is given half of the gap back. */
enum { STEPS_BETWEEN_REVIEWS = 64 };

/* An operation's output and its workspace, or two gradients, come between two observations. */
static uint64_t reserve(const struct plan *plan)
{
    uint64_t largest = max_u64(plan->now.largest, plan->last.largest);
    uint64_t burst = max_u64(plan->now.largest_burst, plan->last.largest_burst);
    return max_u64(plan->limit / FRAGMENTATION_FRACTION + plan->stranded, plan->waste) +
           max_u64(largest + max_u64(largest, burst), plan->surprise);
}

static void add_waste(struct plan *plan, uint64_t bytes)
{
    plan->waste = min_u64(plan->waste + bytes, plan->limit / MOST_WASTE_FRACTION);
}

void plan_observe(struct plan *plan, struct usage usage, uint64_t limit)
{
    /* Only a jump that offloading could have made room for says that the reserve was too small. */
    if (plan->limit && plan->used + reserve(plan) <= plan->limit + plan->leaving &&
        usage.highest > plan->limit)
        plan->surprise = min_u64(max_u64(plan->surprise, usage.highest - plan->used),
                                 plan->limit / MOST_SURPRISE_FRACTION);
    plan->limit = limit;
    plan->overshoot = max_u64(plan->overshoot, minus(usage.highest, limit));
    if (usage.missed > plan->missed) {
        plan->now.missed += usage.missed - plan->missed;
        add_waste(plan, minus(usage.stranded_at_miss, plan->waste));
    }
    plan->missed = usage.missed;
    plan->used = usage.used;
    plan->assumed = 0;
    plan->stranded = usage.stranded;
    plan->now.reserved = max_u64(plan->now.reserved, usage.reserved);
    plan->now.demand = max_u64(plan->now.demand, usage.used + plan->away);
}

bool plan_assume(struct plan *plan, uint64_t bytes)
{
    uint64_t room = minus(plan->limit, plan->used + reserve(plan));
    if (plan->assumed + bytes > max_u64(plan->limit / ASSUMED_FRACTION, room / ASSUMED_OF_ROOM))
        return false;
    plan->assumed += bytes;
    plan->used += bytes;
    return true;
}

/* Segments of the wrong size or stream are idle, not stranded, and show only as repeated misses. */
static void review_waste(struct plan *plan)
{
    if (plan->now.missed && plan->last.missed)
        add_waste(plan, plan->now.missed);
    else if (++plan->steps % STEPS_BETWEEN_REVIEWS == 0 && !plan->now.missed)
        plan->waste = minus(plan->waste, minus(plan->limit, plan->now.reserved) / 2);
}

static void begin_step(struct plan *plan)
{
    if (plan->using_saved) { /* a forward that no backward followed says nothing about the next */
        review_waste(plan);
        plan->last = plan->now;
    }
    plan->now.base = plan->now.demand = plan->used + plan->away;
    plan->now.largest = plan->now.largest_burst = plan->now.saved = plan->now.saves = 0;
    plan->now.missed = plan->now.reserved = 0;
    plan->surprise -= plan->surprise / 256;
}

bool plan_save(struct plan *plan, uint64_t bytes, bool alone)
{
    /* Checkpointing saves again during backward, which is not a new step. */
    bool begins = alone || (plan->using_saved && plan->away + plan->leaving == 0);
    if (begins)
        begin_step(plan);
    bool same_burst =
        plan->sees_bursts && !begins && plan->level_at_save == plan->used + plan->away;
    plan->burst = same_burst ? plan->burst + bytes : bytes;
    plan->level_at_save = plan->used + plan->away;
    plan->using_saved = false;
    plan->now.saved += bytes;
    plan->now.largest = max_u64(plan->now.largest, bytes);
    plan->now.largest_burst = max_u64(plan->now.largest_burst, plan->burst);
    if (plan->now.saves < PLAN_REMEMBERED_SAVES)
        plan->now.saved_by[plan->now.saves++] = plan->now.saved;
    return begins;
}

/* How this step's tensors compare with the last one's so far; 0 if that is not known. */
static double scale(const struct plan *plan)
{
    uint32_t saves = (uint32_t)min_u64(plan->now.saves, plan->last.saves);
    return saves ? (double)plan->now.saved_by[saves - 1] / (double)plan->last.saved_by[saves - 1]
                 : 0;
}

static uint64_t expected_demand(const struct plan *plan)
{
    uint64_t growth = minus(plan->last.demand, plan->last.base);
    return scale(plan) > 0 ? plan->now.base + (uint64_t)(scale(plan) * (double)growth) : 0;
}

/* It would come back at once, or could not come back whole. */
bool plan_keeps_burst(const struct plan *plan)
{
    uint64_t to_come = minus((uint64_t)(scale(plan) * (double)plan->last.saved), plan->now.saved);
    return plan->burst > plan->now.largest && plan->burst > plan->limit / LARGE_BURST_FRACTION &&
           (plan->burst > plan->limit || to_come < plan->burst / LARGE_BURST_FRACTION);
}

static uint64_t excess(const struct plan *plan, uint64_t used)
{
    return minus(used + reserve(plan), plan->limit);
}

bool plan_wants_more(const struct plan *plan, bool early)
{
    /* Starting early is what hides the copies behind the compute. */
    if (early && !plan->using_saved &&
        excess(plan, expected_demand(plan)) > plan->away + plan->leaving)
        return true;
    return excess(plan, plan->used) > plan->leaving;
}

uint64_t plan_window(const struct plan *plan)
{
    return max_u64(plan->limit / WINDOW_FRACTION, plan->now.largest);
}

bool plan_must_wait(const struct plan *plan)
{
    return excess(plan, plan->used) > 0 || plan->leaving > plan_window(plan);
}

bool plan_has_room_for(const struct plan *plan, uint64_t bytes)
{
    return excess(plan, plan->used + bytes) == 0;
}

void plan_ran_out(struct plan *plan)
{
    /* Only what is really over counts. Weights in host memory are too dear to pay for a margin. */
    uint64_t over = minus(plan->used + plan->now.largest, plan->limit + plan->leaving);
    plan->unrelieved = max_u64(plan->unrelieved, over);
}

uint64_t plan_take_shortfall(struct plan *plan)
{
    /* The hooks go in during a step, so in their first much was saved that could not leave. */
    if (!plan->has_seen_a_step_end)
        plan->unrelieved = plan->overshoot = 0;
    plan->has_seen_a_step_end = true;
    /* A peak that is too high again, though the reserve has learnt of it, is of temporaries. */
    uint64_t repeated = min_u64(plan->overshoot, plan->last_overshoot);
    uint64_t over = max_u64(max_u64(plan->unrelieved, repeated ? repeated + plan->waste : 0),
                            minus(plan->used, plan->limit + plan->leaving));
    plan->last_overshoot = over ? 0 : plan->overshoot;
    plan->unrelieved = plan->overshoot = 0;
    return over ? over + plan->limit / FRAGMENTATION_FRACTION : 0;
}
