#include "engine/workers.h"

#include "base/sys.h"
#include "engine/store.h"

#include <errno.h>

static void *run_worker(void *argument)
{
    struct worker *worker = argument;
    for (;;) {
        unsigned ticket = event_ticket(&worker->pool->wanted);
        if (!worker->pool->work(worker->pool, worker->scratch))
            event_wait(&worker->pool->wanted, ticket, EVENT_FOREVER);
    }
    return NULL;
}

int workers_start(struct workers *workers)
{
    workers->wanted.sleepers = 0;
    for (size_t i = 0; i < WORKER_COUNT; i++) {
        struct worker *worker = &workers->threads[i];
        sys_unmap(worker->scratch, STORE_SCRATCH_BYTES);
        *worker = (struct worker){workers, sys_table(STORE_SCRATCH_BYTES)};
        int error =
            worker->scratch ? sys_start_thread("overspill-io", run_worker, worker) : -ENOMEM;
        if (error)
            return error;
    }
    return 0;
}

void workers_wake(struct workers *workers)
{
    event_wake_one(&workers->wanted);
}
