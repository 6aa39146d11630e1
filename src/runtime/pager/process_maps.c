#include "runtime/pager/process_maps.h"

#include "runtime/pager/resident_limit.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#ifndef MADV_PAGEOUT
#define MADV_PAGEOUT 21
#endif

enum { MAPPINGS_PER_MOVE = 3, MOVES_BEFORE_FIRST_COUNT = 500 };

#define LEAST_CAP_BYTES (64 * MIB)
/* The monitor may itself be waiting for the thread that has faulted. */
#define COUNT_PATIENCE (2 * SECOND)

static struct descriptor maps_file;
static uint64_t cap = UINT64_MAX;                          /* as the last count has set it */
static uint64_t overdue_at = 2 * MOVES_BEFORE_FIRST_COUNT; /* a value of `pager.moves` */

void process_maps_each(line_visitor *visit, void *context)
{
    /* Under the lock, so that a fork finds the descriptor either registered or not open. */
    pager_lock();
    procfs_open(&maps_file, OWN_MAPS);
    pager_unlock();
    procfs_each_line(&maps_file, visit, context);
    pager_lock();
    descriptor_close(&maps_file);
    pager_unlock();
}

static void count_line(const char *line, void *count)
{
    (void)line;
    ++*(uint64_t *)count;
}

void process_maps_watch_count(void)
{
    static uint64_t recount_at = MOVES_BEFORE_FIRST_COUNT;
    pager_lock();
    uint64_t moves = pager.moves;
    pager_unlock();
    if (moves < recount_at)
        return;

    uint64_t limit = procfs_mapping_limit();
    uint64_t count = 0;
    process_maps_each(count_line, &count);
    uint64_t ceiling = limit / 3 * 2;
    uint64_t left = sub_sat(limit, count);
    uint64_t planned = max_u64(sub_sat(ceiling, count), left / 8);
    recount_at = moves + planned / MAPPINGS_PER_MOVE;

    pager_lock();
    overdue_at = moves + (planned + left) / 2 / MAPPINGS_PER_MOVE;
    pager.near_map_limit = count > limit / 3;
    if (count > ceiling)
        cap = max_u64(table->framed - table->framed / 8, LEAST_CAP_BYTES);
    else if (count < limit / 2)
        cap = UINT64_MAX;
    resident_limit_cap(cap);
    condvar_wake_all(&pager.changed);
    pager_unlock();
}

void process_maps_check_overdue(void)
{
    if (pager.moves < overdue_at || !policy_is_spilling(policy))
        return;
    /* A cap on bytes would not do, as one frame can be split into many units. */
    uint64_t deadline = sys_now() + COUNT_PATIENCE;
    while (pager.has_threads && pager.moves >= overdue_at && sys_now() < deadline)
        condvar_wait_unlocked(&pager.changed, &pager.lock, sub_sat(deadline, sys_now()));
    if (pager.moves < overdue_at)
        return;
    overdue_at = UINT64_MAX;
    resident_limit_cap(min_u64(cap, max_u64(limit_used(policy), LEAST_CAP_BYTES)));
}

/* Unlike MADV_DONTNEED, this loses nothing even if the range has been remapped meanwhile. */
static void page_out_library(const char *line, void *unused)
{
    (void)unused;
    struct mapping mapping;
    if (procfs_mapping(line, &mapping) && !mapping.writable && strstr(mapping.path, ".so") &&
        mapping.end - mapping.start >= MIN_LIBRARY_BYTES)
        SYS(SYS_madvise, mapping.start, mapping.end - mapping.start, MADV_PAGEOUT);
}

void process_maps_page_out_code(void)
{
    process_maps_each(page_out_library, NULL);
}

void process_maps_after_fork_in_child(void)
{
    descriptor_close(&maps_file);
}
