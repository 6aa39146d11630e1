#include "runtime/pager/swap_notices.h"

#include "job/job.h"
#include "job/tuning.h"

#include <sys/resource.h>

static enum swap_obstacle obstacle_in(const struct swap_census *census, uint64_t unswappable)
{
    if (census->untrusted > unswappable / 2)
        return SWAP_UNTRUSTED;
    return census->has_device ? SWAP_NEAR_DEVICE : SWAP_HAS_UNSEEN_WRITER;
}

void swap_explain_what_stays(const struct swap_census *census, struct swap_outcome last,
                             bool has_given_up)
{
    uint64_t stays = census->small_objects + census->allocators + census->written_files +
                     census->static_data - (has_given_up ? 0 : census->swappable);
    if (stays >= budget_ram() / 8)
        POST_NOTICE(NOTICE_CANNOT_SWAP, census->small_objects, census->allocators,
                    census->written_files, swap_largest_mapper(),
                    has_given_up ? last.obstacle : obstacle_in(census, stays),
                    (uint64_t)-last.error, census->static_data);
}

/* The kernel serves these faults, so their number is all that is known of the waiting. */
void swap_warn_of_crawling(struct fault_count *faults, const struct swap_census *census,
                           uint64_t asked, uint64_t now)
{
    uint64_t elapsed = now - faults->period_began;
    if (elapsed < DISK_BOUND_SECONDS * SECOND)
        return;
    struct rusage usage = {0};
    SYS(SYS_getrusage, RUSAGE_SELF, &usage);
    uint64_t rate = ((uint64_t)usage.ru_majflt - faults->before) * SECOND / elapsed;
    if (faults->period_began && census->away && rate > CRAWLING_FAULTS_A_SECOND)
        POST_NOTICE(NOTICE_SWAP_BOUND, asked + asked / ADVISED_RAM_DIVISOR, rate);
    *faults = (struct fault_count){now, (uint64_t)usage.ru_majflt};
}
