#include "runtime/swap/stillness.h"

#include "base/lock.h"
#include "job/job.h"
#include "job/tuning.h"
#include "runtime/swap/swap.h"

#include <errno.h>

/* A thread counts itself and then looks; the closer closes and then counts. */
static atomic_uint inside;
static atomic_bool is_closed;
static struct condvar opened;
static THREAD_LOCAL unsigned depth;

atomic_uint swap_pauses;

void gate_enter(void)
{
    /* Every entry counts, so a signal handler may enter between any two of these steps. */
    for (;;) {
        unsigned ticket = condvar_ticket(&opened);
        inside++;
        if (depth || !is_closed)
            break;
        inside--;
        condvar_wait(&opened, ticket, WAIT_FOREVER);
    }
    depth++;
}

void gate_leave(void)
{
    depth--;
    inside--;
}

void gate_open(void)
{
    is_closed = false;
    condvar_wake_all(&opened);
}

bool gate_close(void)
{
    is_closed = true;
    for (uint64_t began = sys_now(); inside;) {
        if (sys_now() - began > PAUSE_PATIENCE) {
            gate_open();
            return false;
        }
        sys_sleep(MILLISECOND / 20);
    }
    return true;
}

void gate_after_fork_in_child(void)
{
    inside = depth;
    opened.sleepers = 0;
}

int pause_begin(struct pause *pause)
{
    DEBUG_CHECK(sys_signals_are_blocked());
    swap_pauses++;
    int error = peer_desk_hide(sys_now() + PAUSE_PATIENCE)
                    ? errand_ask(&(struct errand_terms){.kind = ERRAND_PAUSE}, &pause->errand)
                    : -ETIMEDOUT;
    pause->holds = error == 0;
    swap_pauses++; /* for a call that began after the first, and was cut all the same */
    return error;
}

void pause_end(struct pause *pause)
{
    if (pause->holds)
        errand_end(pause->errand);
    peer_desk_show();
}
