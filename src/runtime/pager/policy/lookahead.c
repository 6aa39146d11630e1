#include "runtime/pager/policy/lookahead.h"

#include "runtime/pager/blocks.h"
#include "runtime/pager/policy/access_sampler.h"
#include "runtime/pager/policy/readahead.h"
#include "runtime/pager/resident_limit.h"
#include "runtime/pager/units.h"

enum {
    MAX_PREDICTIONS = 2048,
    REFRESH_FRACTION = 16, /* of the allowance, in progress */
    WASTE_FRACTION = 8,    /* of the progress, that may be read ahead in vain */
    /* Distances are counted in ticks. */
    TICKS_PER_LIMIT = 32,
    HORIZON_TICKS = 12, /* further, and what is read ahead pushes out what is needed sooner */
    TICKS = 4 * TICKS_PER_LIMIT,
};

static struct prediction predictions[MAX_PREDICTIONS];
static struct outlook outlooks[TICKS];
static unsigned ticks_seen;
static uint64_t tick_bytes = 1;
static uint64_t refreshed_at, fetched_since, wasted;

/* Numbers the refreshes, so that what earlier ones noted on chunks lapses by itself. */
static uint32_t round_number = 1;

uint64_t lookahead_horizon(void)
{
    return ticks_seen > HORIZON_TICKS ? HORIZON_TICKS * tick_bytes : 0;
}

uint64_t lookahead_distance(const struct unit *unit)
{
    const struct chunk *chunk = unit_chunk(unit);
    return chunk->seen_in_round == round_number ? chunk->ticks_away * tick_bytes : DISTANCE_UNKNOWN;
}

bool lookahead_is_due(const struct unit *unit)
{
    return lookahead_distance(unit) <= HORIZON_TICKS * tick_bytes;
}

void lookahead_note_fetch(const struct unit *unit)
{
    fetched_since += lookahead_is_due(unit) ? unit_span(unit).bytes : 0;
}

void lookahead_note_waste(const struct unit *unit)
{
    wasted = min_u64(wasted + unit_span(unit).bytes, resident_limit_bytes() / 2);
}

struct outlook lookahead_outlook(uint64_t distance)
{
    struct outlook outlook =
        outlooks[min_u64(distance / tick_bytes, min_u64(ticks_seen, TICKS - 1))];
    outlook.absent = sub_sat(outlook.absent, fetched_since);
    return outlook;
}

bool lookahead_is_stale(void)
{
    return access_sampler_progress() - refreshed_at > resident_limit_bytes() / REFRESH_FRACTION;
}

static struct span span_of(const struct prediction *prediction)
{
    return (struct span){(char *)prediction->owner + prediction->offset, prediction->bytes};
}

static void cancel_read_ahead(void)
{
    for (uint64_t left = bytes_in(UNIT_PREFETCH_QUEUED); left > 0;) {
        struct unit *unit = oldest(UNIT_PREFETCH_QUEUED);
        left -= unit_span(unit).bytes;
        unit_move(unit, lookahead_is_due(unit) ? UNIT_ABSENT : UNIT_PREFETCH_QUEUED);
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
        chunk->unit_size = UNIT_SIZE_HUGE;
    EACH_UNIT (unit, chunk) {
        size_t bytes = unit_span(unit).bytes;
        if (unit->state == UNIT_ABSENT && !unit_has_stored_data(unit)) {
            need->growth += (int64_t)bytes;
            continue;
        }
        need->existing += bytes;
        need->outlook.clean += unit->state == UNIT_CLEAN ? bytes : 0;
        if (unit->state != UNIT_ABSENT && unit->state != UNIT_PREFETCH_QUEUED)
            continue;
        need->outlook.absent += bytes;
        if (ticks_seen <= HORIZON_TICKS)
            unit_move(unit, UNIT_PREFETCH_QUEUED);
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
    tick_bytes = resident_limit_bytes() / TICKS_PER_LIMIT;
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
                    (!next->is_free &&
                     (unit->state == UNIT_CLEAN || unit->state == UNIT_PREFETCHED)))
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

void lookahead_refresh(void)
{
    if (!lookahead_is_stale())
        return;
    wasted = sub_sat(wasted, (access_sampler_progress() - refreshed_at) / WASTE_FRACTION);
    refreshed_at = access_sampler_progress();
    forget_all();
    if (readahead_unit_size() != UNIT_SIZE_HUGE || wasted > resident_limit_bytes() / 4)
        return;
    size_t count = forecast_predict(access_sampler_forecast(), predictions, MAX_PREDICTIONS);
    measure_distances(count);
    /* One layer repeats the last, but that says nothing about what is kept for backward. */
    if (count == MAX_PREDICTIONS || ticks_seen >= 2 * TICKS_PER_LIMIT ||
        (count && predictions[count - 1].in_next_step))
        sort_queues(count);
    else
        forget_all();
}
