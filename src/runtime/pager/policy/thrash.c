#include "runtime/pager/policy/thrash.h"

#include "job/tuning.h"

void thrash_note_refault(struct thrash *thrash, const struct page_table *table,
                         const struct unit *unit, bool scattered, uint64_t now)
{
    struct chunk *chunk = unit_chunk(table, unit);
    /* After a change of the unit size, only the chunk's first unit has the time. */
    uint64_t evicted_at =
        unit->evicted_at ? unit->evicted_at : chunk_units(table, chunk)->evicted_at;
    thrash->refaults++;
    thrash->futile_refaults += scattered && now / SECOND < evicted_at + REFAULT_SOON_SECONDS;
    if (chunk->episode != thrash->episode)
        thrash->episode_bytes += CHUNK_BYTES;
    chunk->episode = thrash->episode;
}

static unsigned count_second(unsigned seconds, bool bad)
{
    return bad ? seconds + 1 : (unsigned)sub_sat(seconds, THRASH_RECOVERY_SECONDS);
}

struct thrash_verdict thrash_judge(struct thrash *thrash, const struct page_table *table,
                                   uint64_t waited, uint64_t now)
{
    if (now - thrash->began_at < SECOND)
        return (struct thrash_verdict){.level = THRASH_NONE};
    uint64_t percent =
        min_u64(100, 100 * (waited - thrash->waited_before) / (now - thrash->began_at));
    bool futile = 3 * thrash->futile_refaults > 2 * thrash->refaults;
    thrash->thrashing_seconds =
        count_second(thrash->thrashing_seconds, futile && percent >= THRASH_WAITING_PERCENT);
    thrash->disk_bound_seconds =
        count_second(thrash->disk_bound_seconds, percent >= DISK_BOUND_PERCENT);

    uint64_t in_use = min_u64(thrash->episode_bytes + table->framed, table->allocated);
    struct thrash_verdict verdict = {
        .level = thrash->thrashing_seconds >= THRASH_STOP_SECONDS   ? THRASH_STOP
                 : thrash->thrashing_seconds >= THRASH_WARN_SECONDS ? THRASH_WARN
                 : thrash->disk_bound_seconds >= DISK_BOUND_SECONDS ? THRASH_DISK_BOUND
                                                                    : THRASH_NONE,
        .waiting_percent = percent,
        .working_set = in_use + in_use / 8,
    };
    if (!thrash->thrashing_seconds) {
        thrash->episode = thrash->episode == UINT16_MAX ? 1 : thrash->episode + 1;
        thrash->episode_bytes = 0;
    }
    thrash->began_at = now;
    thrash->waited_before = waited;
    thrash->refaults = thrash->futile_refaults = 0;
    return verdict;
}
