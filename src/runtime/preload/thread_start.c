#include "runtime/preload/thread_start.h"

#include "base/procfs.h"
#include "base/service.h"
#include "runtime/pager/backend/signals/masks.h"
#include "runtime/pager/backend/signals/spare_stack.h"
#include "runtime/preload/wrap.h"

#include <pthread.h>
#include <stdlib.h>
#include <threads.h>

#define CLOSER_TICK (5 * MILLISECOND)

/* Without those that libc starts for itself, so 0 is only a reason to ask the kernel. */
static atomic_uint job_threads = 1;
static atomic_bool has_closer;
static uint64_t last_mask;
static pthread_key_t end_key;

bool thread_is_jobs_only(void)
{
    return procfs_threads(0).living == services_count() + 1;
}

/* libc calls exit when the last thread ends, and that is never while ours run. */
static void close_if_last(void *unused)
{
    (void)unused;
    struct thread_count threads = procfs_threads(0);
    if (threads.first_has_ended && threads.living <= services_count()) {
        sys_set_signal_mask(last_mask);
        exit(0);
    }
    sys_sleep(CLOSER_TICK);
}

static void on_thread_end(void *unused)
{
    static const struct service closer = {"overspill-end", close_if_last, NULL, NULL};
    (void)unused;
    spare_stack_leave();
    if (--job_threads > 0 || !services_count() || atomic_exchange(&has_closer, true))
        return;
    last_mask = sys_block_signals();
    sys_set_signal_mask(last_mask);
    if (service_start(&closer, NULL) != 0)
        exit(0);
}

static void create_key(void)
{
    pthread_key_create(&end_key, on_thread_end);
}

static void adopt(void *stack)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_key);
    pthread_setspecific(end_key, &end_key);
    spare_stack_adopt(stack);
}

void thread_start_adopt_first(void)
{
    adopt(spare_stack_create());
}

void thread_start_after_fork_in_child(void)
{
    job_threads = 1;
    has_closer = false;
}

/* Kept in the new thread's spare stack, since calling free would give that thread an arena. */
struct start {
    void *(*posix)(void *);
    thrd_start_t c11;
    void *argument;
    struct mask_wish wish;
};

_Static_assert(sizeof(struct start) <= SPARE_STACK_NOTE_BYTES, "it must fit the note");

/* NULL if the thread is to start as it is. */
static struct start *prepare(struct start start)
{
    struct start *note = service_is_starting() ? NULL : spare_stack_create();
    if (note) {
        *note = start;
        note->wish = masks_wish();
        job_threads++;
    }
    return note;
}

static int finish(struct start *note, int error)
{
    if (error) {
        job_threads--;
        spare_stack_destroy(note);
    }
    return error;
}

static struct start begin(struct start *note)
{
    struct start start = *note;
    masks_inherit(start.wish);
    adopt(note);
    return start;
}

static void *run_posix(void *note)
{
    struct start start = begin(note);
    return start.posix(start.argument);
}

static int run_c11(void *note)
{
    struct start start = begin(note);
    return start.c11(start.argument);
}

EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                          void *argument)
{
    struct start *note = prepare((struct start){.posix = run, .argument = argument});
    return note ? finish(note, NEXT(pthread_create)(thread, attributes, run_posix, note))
                : NEXT(pthread_create)(thread, attributes, run, argument);
}

EXPORT int thrd_create(thrd_t *thread, thrd_start_t run, void *argument)
{
    struct start *note = prepare((struct start){.c11 = run, .argument = argument});
    return note ? finish(note, NEXT(thrd_create)(thread, run_c11, note))
                : NEXT(thrd_create)(thread, run, argument);
}
