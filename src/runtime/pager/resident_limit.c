#include "runtime/pager/resident_limit.h"

#define SPILLING_LASTS (30 * SECOND)
#define UNLIMITED (UINT64_MAX / 4)
#define FASTEST_GROWTH_PER_MILLISECOND (16 * MIB)

static struct allowance measured;
static uint64_t limit = UINT64_MAX;
static _Atomic uint64_t stale_at; /* read without the lock, as a hint */
static uint64_t spilled_at;

struct allowance allowance_measure(void)
{
    struct holdings holdings = {
        .pageable = pager.framed - pager.unfilled,
        .promised = bytes_in(UNIT_PROMISED) + pager.unfilled,
        .allocated = pager.allocated,
    };
    measured = budget_measure(pager.standing_aside ? (struct holdings){0} : holdings);
    uint64_t milliseconds = clamp_u64(allowance_room() / FASTEST_GROWTH_PER_MILLISECOND, 1, 100);
    stale_at = sys_now() + milliseconds * MILLISECOND;

    /* Mid-sized blocks are quicker in the ordinary allocator, until they crowd the budget. */
    if (!pager.standing_aside && measured.unpageable > job->settings.ram / 8)
        pager_threshold = PIECE_BYTES;
    return measured;
}

bool allowance_is_stale(void)
{
    return sys_now() >= stale_at;
}

uint64_t allowance_bytes(void)
{
    return pager.standing_aside ? UNLIMITED : min_u64(measured.bytes, limit);
}

uint64_t allowance_used(void)
{
    return pager.framed + bytes_in(UNIT_PROMISED);
}

uint64_t allowance_room(void)
{
    return minus(allowance_bytes(), allowance_used());
}

bool allowance_is_exceeded(void)
{
    return allowance_used() > allowance_bytes();
}

uint64_t allowance_capacity(void)
{
    return minus(budget_ram_target() + job->settings.disk,
                 measured.unpageable + TRADING_ROOM_BYTES);
}

void allowance_note_spilling(bool starving)
{
    spilled_at = sys_now();
    if (!measured.yielding || !allowance_is_exceeded() || starving)
        budget_press();
}

bool allowance_is_spilling(void)
{
    return !pager.standing_aside && spilled_at && sys_now() - spilled_at < SPILLING_LASTS;
}

void allowance_limit(uint64_t bytes)
{
    limit = bytes;
}

void allowance_after_fork_in_child(void)
{
    stale_at = 0;
}
