#include "runtime/pager/reserve.h"

#include "runtime/pager/reclaim.h"
#include "runtime/pager/resident_limit.h"

void pager_check_budget(void)
{
    if (!resident_limit_is_stale() || pager_threshold == SIZE_MAX || lock_held(&pager.start_lock))
        return;
    uint64_t mask = pager_enter();
    resident_limit_measure();
    reclaim_shed(true);
    pager_leave(mask);
}

bool pager_reserve(struct reservation *reservation, uint64_t bytes, uint64_t slack)
{
    uint64_t mask = pager_enter();
    budget_add_outside_rss((int64_t)(bytes + slack));
    bool possible = !resident_limit_measure().exhausted;
    budget_add_outside_rss(-(int64_t)(possible ? slack : bytes + slack));
    resident_limit_measure();
    reclaim_shed(true);
    pager_leave(mask);
    reservation->bytes = possible ? bytes : 0;
    return possible;
}

void pager_unreserve(struct reservation *reservation)
{
    budget_add_outside_rss(-(int64_t)reservation->bytes);
    reservation->bytes = 0;
}

uint64_t pager_unpageable(void)
{
    uint64_t mask = pager_enter();
    uint64_t bytes = resident_limit_measure().unpageable;
    pager_leave(mask);
    return bytes;
}

struct residency pager_residency(void)
{
    uint64_t mask = pager_enter();
    struct residency residency = budget_residency();
    pager_leave(mask);
    return residency;
}
