#include "runtime/pager/policy/eviction.h"

#include "runtime/pager/policy/access_sampler.h"
#include "runtime/pager/policy/lookahead.h"
#include "runtime/pager/resident_limit.h"

enum {
    LEAD_RATIO = 4,         /* a unit makes way for what is needed this many times sooner */
    SURPRISE_FRACTION = 32, /* of the allowance, kept ready beyond what is foreseen */
    MOST_ACTIVE_TRIED = 32,
};

bool schedule_wants_write(uint64_t distance, uint64_t ready)
{
    struct outlook soon = foresight_outlook(min_u64(distance / LEAD_RATIO, foresight_horizon()));
    uint64_t kept = foresight_outlook(min_u64(distance, allowance_bytes())).clean;
    uint64_t margin = allowance_bytes() / SURPRISE_FRACTION;
    return distance > 2 * margin && minus(ready, kept) < soon.growth + soon.absent + margin;
}

static struct unit *further(struct unit *one, struct unit *other)
{
    return !one || (other && foresight_distance(other) > foresight_distance(one)) ? other : one;
}

/* ACTIVE is not sorted, and its newest part is in use whatever the forecast says. */
static struct unit *furthest_active(void)
{
    struct unit *best = NULL;
    struct unit *unit = oldest(UNIT_ACTIVE);
    uint64_t left = bytes_in(UNIT_ACTIVE);
    for (int tried = 0; tried < MOST_ACTIVE_TRIED && left > sightings_window(); tried++) {
        if (!chunk_is_held(unit_chunk(unit)))
            best = further(best, unit);
        left -= unit_span(unit).bytes;
        unit = &pager.units[unit->next];
    }
    return best;
}

struct unit *schedule_next_write(uint64_t ready)
{
    /* DIRTY is sorted, but for what has been parked since. */
    for (uint64_t clean = bytes_in(UNIT_CLEAN);;) {
        struct unit *dirty = further(oldest(UNIT_DIRTY), newest(UNIT_DIRTY));
        bool will_do = dirty && foresight_distance(dirty) > 2 * allowance_bytes();
        struct unit *best = will_do ? dirty : further(dirty, furthest_active());
        if (!best ||
            !schedule_wants_write(foresight_distance(best), ready + bytes_in(UNIT_CLEAN) - clean))
            return NULL;
        if (best == dirty)
            return best;
        if (!sightings_park(best))
            return NULL;
    }
}

bool schedule_allows_read(const struct unit *wanted, uint64_t idle)
{
    if (!foresight_is_due(wanted))
        return true;
    uint64_t distance = foresight_distance(wanted);
    uint64_t later = minus(bytes_in(UNIT_CLEAN), foresight_outlook(LEAD_RATIO * distance).clean);
    return idle + later >= foresight_outlook(distance).growth + unit_span(wanted).bytes;
}
