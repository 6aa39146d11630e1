#include "runtime/pager/stall.h"

#include "runtime/pager/state.h"

static unsigned waiting;
static uint64_t counted_until, total;

uint64_t stall_total(void)
{
    uint64_t now = sys_now();
    if (waiting) {
        total += now - counted_until;
        stats_add(TOTAL_WAITED, now - counted_until);
    }
    counted_until = now;
    return total;
}

void stall_begin(void)
{
    if (pager.backend->about_to_block)
        pager.backend->about_to_block();
    stall_total();
    waiting++;
}

void stall_end(void)
{
    stall_total();
    waiting--;
}

void stall_wait(uint64_t timeout)
{
    stall_begin();
    condvar_wait_unlocked(&pager.changed, &pager.lock, timeout);
    stall_end();
}

void stall_after_fork_in_child(void)
{
    waiting = 0;
}
