#include "runtime/pager/resident_limit.h"

#define SPILLING_LASTS (30 * SECOND)
#define UNLIMITED (UINT64_MAX / 4)
#define FASTEST_GROWTH_PER_MILLISECOND (16 * MIB)

static struct budget_share measured;
static uint64_t limit = UINT64_MAX;
static _Atomic uint64_t stale_at; /* read without the lock, as a hint */
static uint64_t spilled_at;

struct budget_share resident_limit_measure(void)
{
    struct holdings holdings = {
        .pageable = pager.framed - pager.unfilled,
        .committed = bytes_in(UNIT_DEMAND_ZERO) + pager.unfilled,
        .allocated = pager.allocated,
    };
    measured = budget_measure(pager.disabled ? (struct holdings){0} : holdings);
    uint64_t milliseconds =
        clamp_u64(resident_limit_room() / FASTEST_GROWTH_PER_MILLISECOND, 1, 100);
    stale_at = sys_now() + milliseconds * MILLISECOND;

    /* Mid-sized blocks are quicker in the ordinary allocator, until they crowd the budget. */
    if (!pager.disabled && measured.unpageable > job->settings.ram / 8)
        pager_threshold = PIECE_BYTES;
    return measured;
}

bool resident_limit_is_stale(void)
{
    return sys_now() >= stale_at;
}

uint64_t resident_limit_bytes(void)
{
    return pager.disabled ? UNLIMITED : min_u64(measured.bytes, limit);
}

uint64_t resident_limit_used(void)
{
    return pager.framed + bytes_in(UNIT_DEMAND_ZERO);
}

uint64_t resident_limit_room(void)
{
    return sub_sat(resident_limit_bytes(), resident_limit_used());
}

bool resident_limit_is_exceeded(void)
{
    return resident_limit_used() > resident_limit_bytes();
}

uint64_t resident_limit_capacity(void)
{
    return sub_sat(budget_ram_target() + job->settings.disk,
                   measured.unpageable + EXCHANGE_ROOM_BYTES);
}

void resident_limit_note_spilling(bool starving)
{
    spilled_at = sys_now();
    if (!measured.yielding || !resident_limit_is_exceeded() || starving)
        budget_note_pressure();
}

bool resident_limit_is_spilling(void)
{
    return !pager.disabled && spilled_at && sys_now() - spilled_at < SPILLING_LASTS;
}

void resident_limit_cap(uint64_t bytes)
{
    limit = bytes;
}

void resident_limit_after_fork_in_child(void)
{
    stale_at = 0;
}
