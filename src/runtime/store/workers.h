/*
 * The threads that write behind and read ahead. They keep no queue: a free worker asks its owner
 * for the most urgent task, so nothing that has gone stale is ever waiting to be done.
 */
#pragma once

#include "base/lock.h"

enum { WORKER_COUNT = 3 };

struct workers {
    /* Does one task, with STORE_SCRATCH_BYTES of `scratch`. False if there was none. */
    bool (*work)(struct workers *workers, void *scratch);
    struct condvar wanted;
    struct worker {
        struct workers *pool;
        void *scratch;
    } threads[WORKER_COUNT];
};

/* Also starts them anew in a forked child. */
int workers_start(struct workers *workers);

/* There may be a task. Safe in a signal handler. */
void workers_wake(struct workers *workers);
