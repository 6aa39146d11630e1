#include "tools/launcher/pool/share.h"

#include "job/tuning.h"

uint64_t share_of_pool(uint64_t held, uint64_t available, struct others others)
{
    uint64_t margin = margin_of(MACHINE_MARGIN, held + others.held + available);
    uint64_t pool = sub_sat(held + others.held + available, margin);
    uint64_t free = sub_sat(available, margin);
    uint64_t lacking = sub_sat(margin, available);
    /* In proportion, since one that holds little has nothing to give. */
    double part = (double)held / (double)max_u64(held + others.held, 1);
    uint64_t share = sub_sat(held + free / (others.count + 1), (uint64_t)((double)lacking * part));
    /* Even a job that is short keeps its margin free, which is much of a small pool. */
    uint64_t kept_free = (others.count + 1) * margin_of(RAM_MARGIN, pool / (others.count + 1));
    if (!others.short_count || free > kept_free + pool / CONTENDED_POOL_DIVISOR)
        return share;
    uint64_t contended = sub_sat(pool, others.held - others.held_by_short);
    return min_u64(share, contended / (others.short_count + 1));
}

uint64_t share_without_noise(uint64_t budget, uint64_t wanted)
{
    uint64_t noise = margin_of(MACHINE_MARGIN, budget) / BUDGET_NOISE_DIVISOR;
    return wanted + noise < budget || wanted > budget + noise ? wanted : budget;
}
