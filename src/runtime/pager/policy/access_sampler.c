#include "runtime/pager/policy/access_sampler.h"

#include "runtime/pager/blocks.h"
#include "runtime/pager/policy/readahead.h"
#include "runtime/pager/resident_limit.h"
#include "runtime/pager/trace.h"
#include "runtime/pager/units.h"

enum {
    STRIPE_FRACTION = 512, /* of --ram */
    RAM_PER_EVENT = 8192,
    WINDOW_FRACTION = 10,  /* of the allowance */
    IN_PLACE_FRACTION = 3, /* the same, for a job whose operations cannot be told apart */
    CREDIT_FACTOR = 4,
};

#define MIN_WINDOW_BYTES (24 * MIB)

static struct forecast *forecast;
static uint64_t stripe_bytes, progress;
static uint64_t operation_began_at, left_behind;

/* Keeps the faults that watching causes in proportion to those that the job has anyway. */
static uint64_t credit;

static uint64_t power_of_two(uint64_t at_most)
{
    return (uint64_t)1 << (63 - __builtin_clzll(at_most));
}

static bool is_watching(void)
{
    if (!resident_limit_is_spilling())
        return false;
    if (!stripe_bytes) {
        uint64_t ram = job->settings.ram;
        uint32_t events = (uint32_t)power_of_two(clamp_u64(ram / RAM_PER_EVENT, 1 << 12, 1 << 19));
        stripe_bytes = power_of_two(max_u64(ram / STRIPE_FRACTION, CHUNK_BYTES));
        forecast = forecast_create(events, stripe_bytes);
        trace_note(TRACE_START, events, stripe_bytes, 0);
        trace_note(TRACE_LIMIT, 0, resident_limit_bytes(), 0);
    }
    return forecast;
}

struct forecast *access_sampler_forecast(void)
{
    return forecast;
}

uint64_t access_sampler_progress(void)
{
    return progress;
}

void access_sampler_allocate(struct span block, uint32_t site)
{
    if (!is_watching())
        return;
    forecast_block forecast_id = forecast_allocate(forecast, site, block.bytes, block.start);
    piece_at(block.start)->forecast_id = forecast_id;
    progress += min_u64(block.bytes, resident_limit_bytes() / 8);
    /* An operation begins by allocating its result, and may go over its operands many times. */
    if (block.bytes >= MIB) {
        operation_began_at = progress;
        left_behind = sub_sat(bytes_in(UNIT_ACTIVE), access_sampler_window());
    }
    trace_note(TRACE_LIMIT, 0, resident_limit_bytes(), 0);
    trace_note(TRACE_ALLOCATE, forecast_id, block.bytes, site);
}

void access_sampler_free(const char *block)
{
    struct unit *header = piece_at(block);
    if (!header->forecast_id)
        return;
    forecast_free(forecast, header->forecast_id);
    trace_note(TRACE_FREE, header->forecast_id, 0, 0);
    progress += header->block_pages * PAGE_BYTES;
    header->forecast_id = 0;
}

/* Whether the job is working on this chunk's segment already. */
static bool is_in_sight(const struct chunk *chunk, struct span block)
{
    size_t offset = (size_t)(chunk_span(chunk).start - block.start) / stripe_bytes * stripe_bytes;
    struct span stripe = {block.start + offset, min_u64(stripe_bytes, block.bytes - offset)};
    EACH_CHUNK (other, stripe) {
        if (other != chunk && chunk_units(other)->state == UNIT_ACTIVE)
            return true;
    }
    return false;
}

void access_sampler_touch(const char *address, bool is_write)
{
    if (!is_watching())
        return;
    /* Working on very many places at once, the job is done with none of them soon. */
    if (readahead_unit_size() != UNIT_SIZE_HUGE) {
        forecast_note_gap(forecast);
        trace_note(TRACE_GAP, 0, 0, 0);
        progress += unit_span(unit_at(address)).bytes;
        return;
    }
    const struct chunk *chunk = chunk_at(address);
    struct span block = block_around(address);
    bool repeated =
        unit_at(address) != chunk_units(chunk) && chunk_units(chunk)->state == UNIT_ACTIVE;
    if (!block.start || repeated || (!block_is_packed(address) && is_in_sight(chunk, block)))
        return;
    struct unit *header = piece_at(block.start);
    if (!header->forecast_id) {
        header->forecast_id = forecast_adopt(forecast, block.bytes, block.start);
        trace_note(TRACE_ADOPT, header->forecast_id, block.bytes, 0);
    }
    forecast_touch(forecast, header->forecast_id, (uint64_t)(address - block.start));
    trace_note(TRACE_TOUCH, header->forecast_id, (uint64_t)(address - block.start), is_write);
    progress += stripe_bytes;
}

void access_sampler_change(const char *address)
{
    if (!trace_is_on())
        return;
    struct span block = block_around(address);
    if (block.start)
        trace_note(TRACE_CHANGE, piece_at(block.start)->forecast_id,
                   (uint64_t)(address - block.start), 0);
}

uint64_t access_sampler_window(void)
{
    if (!forecast || readahead_unit_size() != UNIT_SIZE_HUGE)
        return UINT64_MAX;
    return max_u64(max_u64(resident_limit_bytes() / WINDOW_FRACTION, MIN_WINDOW_BYTES),
                   2 * readahead_streams() * CHUNK_BYTES);
}

bool access_sampler_have_left_behind(void)
{
    return left_behind > 0;
}

void access_sampler_earn(uint64_t bytes)
{
    credit = min_u64(credit + CREDIT_FACTOR * bytes, resident_limit_bytes());
}

bool access_sampler_deactivate(struct unit *unit)
{
    if (!credit || !unit_deactivate(unit))
        return false;
    credit = sub_sat(credit, unit_span(unit).bytes);
    return true;
}

void access_sampler_deactivate_left_behind(void)
{
    uint64_t goal = sub_sat(bytes_in(UNIT_ACTIVE), left_behind);
    left_behind = 0;
    if (progress - operation_began_at > 2 * resident_limit_bytes()) /* the job works in place */
        goal = resident_limit_bytes() / IN_PLACE_FRACTION;
    goal = max_u64(goal, resident_limit_is_spilling() ? access_sampler_window() : UINT64_MAX);
    /* Parking a frame that a fork has shared can mean copying it. */
    while (credit && bytes_in(UNIT_ACTIVE) > goal && !oldest(UNIT_ACTIVE)->not_huge) {
        size_t bytes = units_deactivate_oldest();
        credit = bytes ? sub_sat(credit, bytes) : 0;
    }
}

void pager_end_step(void)
{
    uint64_t mask = pager_enter();
    if (is_watching()) {
        forecast_end_step(forecast);
        trace_note(TRACE_END_STEP, 0, 0, 0);
    }
    pager_leave(mask);
}

void access_sampler_after_fork_in_child(void)
{
    trace_after_fork_in_child();
}
