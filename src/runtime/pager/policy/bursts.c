#include "runtime/pager/policy/bursts.h"

#include "job/tuning.h"

/* A huge page or two within one millisecond is no burst. */
#define LEAST_WINDOW (SWAP_LEAD / 2)

void bursts_restart(struct bursts *bursts, uint64_t level, uint64_t now)
{
    bursts->level = level;
    bursts->measured_at = now;
}

void bursts_note(struct bursts *bursts, uint64_t level, uint64_t now)
{
    if (!bursts->measured_at)
        bursts_restart(bursts, level, now);
    uint64_t elapsed = now - bursts->measured_at;
    if (elapsed >= LEAST_WINDOW)
        bursts->largest = bursts->largest / KIB * sub_sat(SLACK_LASTS, elapsed) / SLACK_LASTS * KIB;
    uint64_t grown = sub_sat(level, bursts->level) / KIB;
    bursts->largest =
        max_u64(bursts->largest, grown * SWAP_LEAD / max_u64(elapsed, LEAST_WINDOW) * KIB);
    if (elapsed >= LEAST_WINDOW)
        bursts_restart(bursts, level, now);
}
