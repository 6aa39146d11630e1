#include "job/errands.h"

#include "base/sys.h"
#include "job/job.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

enum { VACANT, CLAIMED, ASKED, TAKEN, ANSWERED, DONE };

/* A launcher that is stopped takes nothing. */
#define TAKING_PATIENCE (2 * SECOND)
#define LOOK_AGAIN_AFTER (20 * MILLISECOND)

static bool step(struct errand_slot *slot, unsigned from, unsigned to)
{
    return atomic_compare_exchange_strong(&slot->state, &from, to);
}

static struct errand_slot *first_to_step(unsigned from, unsigned to)
{
    for (size_t i = 0; i < ERRAND_SLOTS; i++)
        if (job->errands.slots[i].state == from && step(&job->errands.slots[i], from, to))
            return &job->errands.slots[i];
    return NULL;
}

/* As the launcher sees it, from a link that reads "PID/task/TID". */
static int own_tid(void)
{
    char link[48] = {0};
    SYS(SYS_readlinkat, AT_FDCWD, "/proc/thread-self", link, sizeof link - 1);
    const char *last = strrchr(link, '/');
    return last && (int)procfs_number(link) == job_own_pid() ? (int)procfs_number(last + 1) : 0;
}

int errand_ask(const struct errand_terms *terms, struct errand_slot **made)
{
    int tid = job->errands.is_open ? own_tid() : 0;
    struct errand_slot *slot = tid ? first_to_step(VACANT, CLAIMED) : NULL;
    if (!slot)
        return tid ? -EAGAIN : -ESRCH;
    slot->pid = job_own_pid();
    slot->tid = tid;
    slot->terms = *terms;
    slot->state = ASKED;
    job->errands.bell++;
    sys_wake_shared(&job->errands.bell);

    uint64_t began = sys_now();
    for (unsigned state; (state = slot->state) != ANSWERED;) {
        if (sys_now() - began > TAKING_PATIENCE && step(slot, ASKED, VACANT))
            return -ETIMEDOUT;
        if (!job->errands.is_open || job_process_has_gone(job->launcher)) {
            errand_end(slot);
            return -ESRCH;
        }
        sys_wait_shared(&slot->state, state, LOOK_AGAIN_AFTER);
    }
    int answer = slot->answer;
    if (answer < 0)
        errand_end(slot);
    *made = slot;
    return answer;
}

void errand_end(struct errand_slot *slot)
{
    slot->state = DONE;
    sys_wake_shared(&slot->state);
    for (uint64_t began = sys_now();
         slot->state == DONE && job->errands.is_open && sys_now() - began < TAKING_PATIENCE;)
        sys_wait_shared(&slot->state, DONE, LOOK_AGAIN_AFTER);
}

struct errand_slot *errand_take(uint64_t nanoseconds)
{
    unsigned bell = job->errands.bell;
    struct errand_slot *slot = first_to_step(ASKED, TAKEN);
    if (!slot)
        sys_wait_shared(&job->errands.bell, bell, nanoseconds);
    return slot ? slot : first_to_step(ASKED, TAKEN);
}

void errand_answer(struct errand_slot *slot, int answer)
{
    slot->answer = answer;
    step(slot, TAKEN, ANSWERED);
    sys_wake_shared(&slot->state);
    for (;;) {
        sys_wait_shared(&slot->state, ANSWERED, LOOK_AGAIN_AFTER);
        if (slot->state != ANSWERED || procfs_thread_has_ended(slot->tid))
            return;
    }
}

void errand_close(struct errand_slot *slot)
{
    slot->state = VACANT;
    sys_wake_shared(&slot->state);
}
