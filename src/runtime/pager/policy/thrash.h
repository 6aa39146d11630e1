/*
 * Tells thrashing from a slow disk, by refaults. A job on a slow disk waits too, but it works
 * through what it reads. A thrashing job takes a few bytes from a unit, loses the unit, and soon
 * wants it again. A second is bad if the job spent most of it waiting and most of its refaults were
 * of that kind. Bad seconds add up, and good ones work them off.
 */
#pragma once

#include "runtime/pager/table/page_table.h"

struct thrash {
    uint64_t began_at, waited_before;   /* at the start of the current second */
    uint64_t refaults, futile_refaults; /* in it */
    unsigned thrashing_seconds, disk_bound_seconds;
    uint16_t episode;       /* numbers the runs of bad seconds */
    uint64_t episode_bytes; /* in the distinct chunks that have been read back in this one */
};

/* The job has asked for a unit that is in the store. */
void thrash_note_refault(struct thrash *thrash, const struct page_table *table,
                         const struct unit *unit, bool scattered, uint64_t now);

struct thrash_verdict {
    enum { THRASH_NONE, THRASH_DISK_BOUND, THRASH_WARN, THRASH_STOP } level;
    uint64_t waiting_percent;
    uint64_t working_set; /* bytes of frames with which the thrashing would end */
};

/* Call often, with the nanoseconds that the job has waited so far. Judges once a second. */
struct thrash_verdict thrash_judge(struct thrash *thrash, const struct page_table *table,
                                   uint64_t waited, uint64_t now);
