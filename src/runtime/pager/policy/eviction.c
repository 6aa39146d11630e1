#include "runtime/pager/policy/eviction.h"

#include "runtime/pager/policy/access_sampler.h"
#include "runtime/pager/policy/lookahead.h"
#include "runtime/pager/resident_limit.h"

enum {
    LEAD_RATIO = 4,         /* a unit makes way for what is needed this many times sooner */
    SURPRISE_FRACTION = 32, /* of the allowance, kept ready beyond what is foreseen */
    MAX_ACTIVE_TRIED = 32,
};

bool eviction_wants_write(uint64_t distance, uint64_t ready)
{
    struct outlook soon = lookahead_outlook(min_u64(distance / LEAD_RATIO, lookahead_horizon()));
    uint64_t kept = lookahead_outlook(min_u64(distance, resident_limit_bytes())).clean;
    uint64_t margin = resident_limit_bytes() / SURPRISE_FRACTION;
    return distance > 2 * margin && sub_sat(ready, kept) < soon.growth + soon.absent + margin;
}

static struct unit *further(struct unit *one, struct unit *other)
{
    return !one || (other && lookahead_distance(other) > lookahead_distance(one)) ? other : one;
}

/* ACTIVE is not sorted, and its newest part is in use whatever the forecast says. */
static struct unit *furthest_active(void)
{
    struct unit *best = NULL;
    struct unit *unit = oldest(UNIT_ACTIVE);
    uint64_t left = bytes_in(UNIT_ACTIVE);
    for (int tried = 0; tried < MAX_ACTIVE_TRIED && left > access_sampler_window(); tried++) {
        if (!chunk_is_held(unit_chunk(unit)))
            best = further(best, unit);
        left -= unit_span(unit).bytes;
        unit = &pager.units[unit->next];
    }
    return best;
}

struct unit *eviction_next_write(uint64_t ready)
{
    /* DIRTY is sorted, but for what has been parked since. */
    for (uint64_t clean = bytes_in(UNIT_CLEAN);;) {
        struct unit *dirty = further(oldest(UNIT_DIRTY), newest(UNIT_DIRTY));
        bool will_do = dirty && lookahead_distance(dirty) > 2 * resident_limit_bytes();
        struct unit *best = will_do ? dirty : further(dirty, furthest_active());
        if (!best ||
            !eviction_wants_write(lookahead_distance(best), ready + bytes_in(UNIT_CLEAN) - clean))
            return NULL;
        if (best == dirty)
            return best;
        if (!access_sampler_deactivate(best))
            return NULL;
    }
}

bool eviction_allows_read(const struct unit *wanted, uint64_t idle)
{
    if (!lookahead_is_due(wanted))
        return true;
    uint64_t distance = lookahead_distance(wanted);
    uint64_t later = sub_sat(bytes_in(UNIT_CLEAN), lookahead_outlook(LEAD_RATIO * distance).clean);
    return idle + later >= lookahead_outlook(distance).growth + unit_span(wanted).bytes;
}
