/*
 * A job on a slow disk waits too, but it works through what it reads. A thrashing job takes a few
 * bytes from each unit, loses the unit, and wants it again.
 */
#include "runtime/pager/policy/thrash.h"

#include "runtime/pager/stall.h"

enum {
    WAITING_PERCENT = 60,  /* of a second, for it to count as bad */
    CRAWLING_PERCENT = 85, /* the same for a job that does not thrash */
    SOON_SECONDS = 20,
    WARN_SECONDS = 5,
    CRAWL_SECONDS = 20,
    STOP_SECONDS = 60,
    RECOVERY = 4, /* bad seconds that one good second makes up for */
};

static struct watch {
    uint64_t began_at, stall_before;
    uint64_t refaults, futile_refaults; /* in the current second */
    unsigned thrashing_seconds, crawling_seconds;
    uint16_t episode;
    uint64_t episode_bytes; /* in the distinct chunks that have come back */
} watch;

void thrash_note_refault(const struct unit *unit, bool scattered)
{
    struct chunk *chunk = unit_chunk(unit);
    /* After a change of grain, the chunk's first unit has the time at which it left. */
    uint32_t evicted_at = unit->evicted_at ? unit->evicted_at : chunk_units(chunk)->evicted_at;
    watch.refaults++;
    watch.futile_refaults += scattered && sys_now() / SECOND < (uint64_t)evicted_at + SOON_SECONDS;
    if (chunk->episode != watch.episode)
        watch.episode_bytes += CHUNK_BYTES;
    chunk->episode = watch.episode;
}

static uint64_t sufficient_budget(void)
{
    uint64_t working_set = min_u64(watch.episode_bytes + pager.framed, pager.allocated);
    return budget_ram_for(working_set + working_set / 8);
}

static unsigned count_second(unsigned seconds, bool bad)
{
    return bad ? seconds + 1 : (unsigned)sub_sat(seconds, RECOVERY);
}

void thrash_watch(void)
{
    uint64_t now = sys_now();
    if (now - watch.began_at < SECOND)
        return;
    uint64_t stalled = stall_total();
    uint64_t percent = min_u64(100, 100 * (stalled - watch.stall_before) / (now - watch.began_at));
    bool futile = 3 * watch.futile_refaults > 2 * watch.refaults;
    watch.thrashing_seconds =
        count_second(watch.thrashing_seconds, futile && percent >= WAITING_PERCENT);
    watch.crawling_seconds = count_second(watch.crawling_seconds, percent >= CRAWLING_PERCENT);

    if (watch.thrashing_seconds >= STOP_SECONDS && !job->settings.keep_going)
        stop_job(STOP_THRASHING, sufficient_budget());
    if (watch.thrashing_seconds >= WARN_SECONDS)
        POST_NOTICE(NOTICE_THRASHING, sufficient_budget(), percent);
    else if (watch.crawling_seconds >= CRAWL_SECONDS)
        POST_NOTICE(NOTICE_DISK_BOUND, budget_ram_for(pager.allocated), percent);

    if (!watch.thrashing_seconds) {
        watch.episode = watch.episode == UINT16_MAX ? 1 : watch.episode + 1;
        watch.episode_bytes = 0;
    }
    watch.began_at = now;
    watch.stall_before = stalled;
    watch.refaults = watch.futile_refaults = 0;
}

void thrash_after_fork_in_child(void)
{
    watch.thrashing_seconds = watch.crawling_seconds = 0;
}
