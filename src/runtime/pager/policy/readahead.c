/*
 * A job works through memory in some number of streams: two for a copy, 800 for a softmax over 194
 * planes on two threads. When a stream steps into its next unit, every other stream has taken
 * about one step since it entered the last. So the faults in between count the streams.
 */
#include "runtime/pager/policy/readahead.h"

#include "runtime/pager/resident_limit.h"

enum {
    MAX_STREAMS = 1 << 20,
    EDGE_FRACTION = 4,       /* of a unit, within which a stream enters it */
    RIM_BYTES = 16 * KIB,    /* the same, beyond doubt */
    READ_AHEAD_FRACTION = 6, /* of the allowance */
    MAX_READ_AHEAD_BYTES = 32 * MIB,
};

static uint32_t clock_ticks;
static uint32_t streams = 1;
static uint8_t run; /* of the entry last observed */

/* A stray access adds only one, so that a few do not cost the huge pages. */
static void add_stream(void)
{
    streams += streams < MAX_STREAMS;
}

/* Moves as fast up as down, and so follows the median: planes side by side give some low counts. */
static void sample_streams(uint32_t sample)
{
    uint32_t bounded = (uint32_t)min_u64(sample, min_u64(2 * streams, MAX_STREAMS));
    if (bounded > streams)
        streams += (bounded - streams + 15) / 16;
    else
        streams -= (streams - bounded + 15) / 16;
}

/* The unit at `address`, if the job has used it and it has not left since. */
static const struct unit *unit_in_use(const char *address)
{
    if (!pager_owns(address) || !chunk_at(address)->live_pages)
        return NULL;
    const struct unit *unit = unit_at(address);
    bool in_use = unit->state != UNIT_ABSENT && unit->state != UNIT_PREFETCH_QUEUED &&
                  unit->state != UNIT_PREFETCHED && (unit->state != UNIT_LOADING || unit->entered);
    return in_use ? unit : NULL;
}

static bool is_near_block_start(const char *address)
{
    const struct unit *piece = piece_at(address);
    return piece->block_pages || (piece > pager.units && piece[-1].block_pages);
}

enum direction readahead_observe(const char *address)
{
    const struct unit *unit = unit_at(address);
    struct span span = unit_span(unit);
    size_t offset = (size_t)(address - span.start);
    size_t edge = span.bytes / EDGE_FRACTION;
    clock_ticks = clock_ticks == UINT32_MAX ? 1 : clock_ticks + 1;

    const struct unit *origin = NULL;
    if (offset < edge)
        origin = unit_in_use(span.start - 1);
    else if (offset >= span.bytes - edge)
        origin = unit_in_use(span.start + span.bytes);
    enum direction direction = is_near_block_start(address) ? DIRECTION_START
                               : !origin                    ? DIRECTION_SCATTERED
                               : origin < unit              ? DIRECTION_FORWARD
                                                            : DIRECTION_BACKWARD;

    run = direction == DIRECTION_START       ? UINT8_MAX
          : direction == DIRECTION_SCATTERED ? 0
                                             : (uint8_t)min_u64(origin->run + 1, UINT8_MAX);

    /* Back again, a little further on: it left before the job was done with it. */
    if (unit->evicted_at && offset > unit->entry_offset &&
        offset - unit->entry_offset < PAGE_BYTES) {
        uint32_t interval = clock_ticks - unit->entered;
        sample_streams(interval);
        return interval < 2 * streams ? DIRECTION_SCATTERED : direction;
    }
    /* Further in, it may be the next plane's stream, a moment after this one's. */
    bool at_the_rim = offset < RIM_BYTES || offset >= span.bytes - RIM_BYTES;
    if (direction == DIRECTION_SCATTERED)
        add_stream();
    else if (direction != DIRECTION_START && origin->entered && at_the_rim)
        sample_streams(clock_ticks - origin->entered);
    return direction;
}

void readahead_mark(const char *address)
{
    struct unit *unit = unit_at(address);
    unit->entered = clock_ticks;
    unit->run = run;
    unit->entry_offset = (uint32_t)(address - unit_span(unit).start);
}

void readahead_mark_prefetched(struct unit *unit)
{
    unit->fetched = clock_ticks;
}

bool readahead_was_wrong_about(const struct unit *fetched)
{
    return clock_ticks - fetched->fetched >
           4 * streams * (readahead_depth(unit_span(fetched).bytes) + 1) + 64;
}

unsigned readahead_streams(void)
{
    return streams;
}

enum unit_size readahead_unit_size(void)
{
    if (!resident_limit_is_spilling() ||
        streams * unit_size_bytes(UNIT_SIZE_HUGE) <= resident_limit_bytes() / 4)
        return UNIT_SIZE_HUGE;
    if (streams * unit_size_bytes(UNIT_SIZE_MEDIUM) <= resident_limit_bytes() / 3)
        return UNIT_SIZE_MEDIUM;
    return UNIT_SIZE_SMALL;
}

unsigned readahead_depth(size_t unit_bytes)
{
    uint64_t each = resident_limit_bytes() / READ_AHEAD_FRACTION / streams;
    /* A single unit may go over its share: without it, every step would wait for the disk. */
    if (each < unit_bytes)
        return each >= unit_bytes / 4;
    return (unsigned)(min_u64(each, MAX_READ_AHEAD_BYTES) / unit_bytes);
}
