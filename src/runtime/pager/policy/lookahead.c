#include "runtime/pager/policy/lookahead.h"

#include "runtime/pager/blocks.h"
#include "runtime/pager/policy/access_sampler.h"
#include "runtime/pager/policy/readahead.h"
#include "runtime/pager/resident_limit.h"
#include "runtime/pager/units.h"

enum {
    MOST_PREDICTIONS = 2048,
    REFRESH_FRACTION = 16, /* of the allowance, in progress */
    WASTE_FRACTION = 8,    /* of the progress, that may be read ahead in vain */
    /* Distances are counted in ticks. */
    TICKS_PER_ALLOWANCE = 32,
    HORIZON_TICKS = 12, /* further, and what is read ahead pushes out what is needed sooner */
    TICKS = 4 * TICKS_PER_ALLOWANCE,
};

static struct prediction predictions[MOST_PREDICTIONS];
static struct outlook outlooks[TICKS];
static unsigned ticks_seen;
static uint64_t tick_bytes = 1;
static uint64_t refreshed_at, fetched_since, wasted;

/* Numbers the refreshes, so that what earlier ones noted on chunks lapses by itself. */
static uint32_t round_number = 1;

uint64_t foresight_horizon(void)
{
    return ticks_seen > HORIZON_TICKS ? HORIZON_TICKS * tick_bytes : 0;
}

uint64_t foresight_distance(const struct unit *unit)
{
    const struct chunk *chunk = unit_chunk(unit);
    return chunk->seen_in_round == round_number ? chunk->ticks_away * tick_bytes : DISTANCE_UNKNOWN;
}

bool foresight_is_due(const struct unit *unit)
{
    return foresight_distance(unit) <= HORIZON_TICKS * tick_bytes;
}

void foresight_note_fetch(const struct unit *unit)
{
    fetched_since += foresight_is_due(unit) ? unit_span(unit).bytes : 0;
}

void foresight_note_waste(const struct unit *unit)
{
    wasted = min_u64(wasted + unit_span(unit).bytes, allowance_bytes() / 2);
}

struct outlook foresight_outlook(uint64_t distance)
{
    struct outlook outlook =
        outlooks[min_u64(distance / tick_bytes, min_u64(ticks_seen, TICKS - 1))];
    outlook.absent = minus(outlook.absent, fetched_since);
    return outlook;
}

bool foresight_is_stale(void)
{
    return sightings_progress() - refreshed_at > allowance_bytes() / REFRESH_FRACTION;
}

static struct span span_of(const struct prediction *prediction)
{
    return (struct span){(char *)prediction->owner + prediction->offset, prediction->bytes};
}

static void cancel_read_ahead(void)
{
    for (uint64_t left = bytes_in(UNIT_WANTED); left > 0;) {
        struct unit *unit = oldest(UNIT_WANTED);
        left -= unit_span(unit).bytes;
        unit_move(unit, foresight_is_due(unit) ? UNIT_ABSENT : UNIT_WANTED);
    }
}

/* What the job needs up to some prediction. */
struct need {
    struct outlook outlook;
    uint64_t existing; /* memory that holds data now, wherever it is */
    int64_t growth;    /* new memory, less what has been freed */
};

static void need_chunk(struct chunk *chunk, bool is_touched, struct need *need)
{
    if (!chunk->live_pages || chunk->seen_in_round == round_number)
        return;
    struct unit *first = chunk_units(chunk);
    if (!is_touched && first->state != UNIT_ACTIVE && first->state != UNIT_DIRTY)
        return; /* waiting for its free saves only a write */
    chunk->seen_in_round = round_number;
    chunk->ticks_away = (uint8_t)ticks_seen;
    if (!chunk->present && ticks_seen <= HORIZON_TICKS)
        chunk->grain = GRAIN_HUGE;
    EACH_UNIT (unit, chunk) {
        size_t bytes = unit_span(unit).bytes;
        if (unit->state == UNIT_ABSENT && !unit_has_stored_data(unit)) {
            need->growth += (int64_t)bytes;
            continue;
        }
        need->existing += bytes;
        need->outlook.clean += unit->state == UNIT_CLEAN ? bytes : 0;
        if (unit->state != UNIT_ABSENT && unit->state != UNIT_WANTED)
            continue;
        need->outlook.absent += bytes;
        if (ticks_seen <= HORIZON_TICKS)
            unit_move(unit, UNIT_WANTED);
    }
}

static void add_need(const struct prediction *prediction, struct need *need)
{
    if (!prediction->owner) {
        need->growth +=
            prediction->is_free ? -(int64_t)prediction->bytes : (int64_t)prediction->bytes;
    } else if (!prediction->is_free || !block_is_packed(prediction->owner)) {
        EACH_CHUNK (chunk, span_of(prediction)) {
            need_chunk(chunk, !prediction->is_free, need);
            if (prediction->is_free && chunk->seen_in_round == round_number)
                need->growth -= (int64_t)CHUNK_BYTES;
        }
    }
    if (need->growth > (int64_t)need->outlook.growth)
        need->outlook.growth = (uint64_t)need->growth;
}

static void measure_distances(size_t count)
{
    struct need need = {0};
    tick_bytes = allowance_bytes() / TICKS_PER_ALLOWANCE;
    for (size_t i = 0; i < count && ticks_seen < TICKS; i++) {
        add_need(&predictions[i], &need);
        outlooks[ticks_seen] = need.outlook;
        while (ticks_seen < (need.existing + need.outlook.growth) / tick_bytes &&
               ++ticks_seen < TICKS)
            outlooks[ticks_seen] = need.outlook;
    }
}

/* Going backward, each use moves its units to the young end, so the earliest use counts. */
static void sort_queues(size_t count)
{
    for (const struct prediction *next = predictions + count; next-- > predictions;) {
        if (!next->owner || (next->is_free && block_is_packed(next->owner)))
            continue;
        EACH_CHUNK (chunk, span_of(next)) {
            if (!chunk->present)
                continue;
            EACH_UNIT (unit, chunk) {
                if (unit->state == UNIT_DIRTY ||
                    (!next->is_free && (unit->state == UNIT_CLEAN || unit->state == UNIT_FETCHED)))
                    unit_move(unit, unit->state);
            }
        }
    }
}

static void forget_all(void)
{
    cancel_read_ahead();
    round_number = round_number == UINT32_MAX ? 1 : round_number + 1;
    outlooks[0] = (struct outlook){0};
    fetched_since = ticks_seen = 0;
}

void foresight_refresh(void)
{
    if (!foresight_is_stale())
        return;
    wasted = minus(wasted, (sightings_progress() - refreshed_at) / WASTE_FRACTION);
    refreshed_at = sightings_progress();
    forget_all();
    if (pattern_grain() != GRAIN_HUGE || wasted > allowance_bytes() / 4)
        return;
    size_t count = forecast_predict(sightings_forecast(), predictions, MOST_PREDICTIONS);
    measure_distances(count);
    /* One layer repeats the last, but that says nothing about what is kept for backward. */
    if (count == MOST_PREDICTIONS || ticks_seen >= 2 * TICKS_PER_ALLOWANCE ||
        (count && predictions[count - 1].in_next_step))
        sort_queues(count);
    else
        forget_all();
}
