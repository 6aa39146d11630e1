#include "tools/launcher/serving/serving.h"

#include "base/sys.h"
#include "job/job.h"
#include "tools/launcher/serving/pause.h"
#include "tools/launcher/serving/shared_files.h"

#include <errno.h>
#include <pthread.h>

#define STACK_BYTES (256 * KIB)

static atomic_uint under_way;

static bool start_thread(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    bool has_started = pthread_create(&thread, &attributes, run, argument) == 0;
    pthread_attr_destroy(&attributes);
    return has_started;
}

static void *serve(void *argument)
{
    struct errand_slot *errand = argument;
    if (errand->terms.kind == ERRAND_PAUSE)
        pause_serve(errand);
    else
        shared_files_serve(errand);
    errand_close(errand);
    under_way--;
    return NULL;
}

static void *dispatch(void *unused)
{
    (void)unused;
    for (;;) {
        struct errand_slot *errand = errand_take(shared_files_review());
        if (!errand)
            continue;
        /* Count, then look: serving_end closes, then counts. */
        under_way++;
        if (!job->errands.is_open || !start_thread(serve, errand)) {
            under_way--;
            errand_answer(errand, -EAGAIN);
            errand_close(errand);
        }
    }
    return NULL;
}

void serving_begin(void)
{
    if (!start_thread(dispatch, NULL))
        job->errands.is_open = false;
}

void serving_end(void)
{
    job->errands.is_open = false;
    while (under_way)
        sys_sleep(MILLISECOND);
    shared_files_end();
}
