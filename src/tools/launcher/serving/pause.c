#include "tools/launcher/serving/pause.h"

#include "base/sys.h"
#include "job/tuning.h"
#include "setup/machine/files.h"
#include "tools/launcher/serving/restart.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

struct pause {
    int asker;
    struct tracee {
        int tid;
        enum { STOPPING, STOPPED, GONE } state;
        int signal; /* that was on its way to the thread */
    } * tracees;
    size_t count;
    int error;
};

static void seize(int tid, void *context)
{
    struct pause *pause = context;
    for (size_t i = 0; i < pause->count; i++)
        if (pause->tracees[i].tid == tid && pause->tracees[i].state != GONE)
            return;
    if (tid == pause->asker || pause->error)
        return;
    struct tracee *more = reallocarray(pause->tracees, pause->count + 1, sizeof *more);
    pause->tracees = more ? more : pause->tracees;
    long error = more ? SYS(SYS_ptrace, PTRACE_SEIZE, tid) : -ENOMEM;
    if (!error) {
        SYS(SYS_ptrace, PTRACE_INTERRUPT, tid);
        pause->tracees[pause->count++] = (struct tracee){.tid = tid};
    } else if (!procfs_thread_has_ended(tid)) {
        pause->error = (int)error;
    }
}

/* Asks with ptrace and not with wait, whose answers belong to the launcher's first thread. */
static bool is_still(struct tracee *tracee)
{
    siginfo_t cause;
    if (tracee->state != STOPPING)
        return true;
    if (SYS(SYS_ptrace, PTRACE_GETSIGINFO, tracee->tid, 0, &cause) == 0) {
        tracee->signal = cause.si_code >> 8 == PTRACE_EVENT_STOP ? 0 : cause.si_signo;
        tracee->state = STOPPED;
        SYS(SYS_ptrace, PTRACE_SETOPTIONS, tracee->tid, 0, PTRACE_O_EXITKILL);
    }
    return tracee->state == STOPPED;
}

static bool wait_until_still(struct pause *pause, uint64_t deadline)
{
    for (unsigned looks = 1;; looks++) {
        bool all = true;
        for (struct tracee *each = pause->tracees; each < pause->tracees + pause->count; each++) {
            if (!is_still(each) && looks % 8 == 0 && procfs_thread_has_ended(each->tid))
                each->state = GONE;
            all &= each->state != STOPPING;
        }
        if (all || sys_now() > deadline)
            return all;
        sys_sleep(min_u64(looks, 50) * MILLISECOND / 50);
    }
}

/*
 * A thread can start another until it has stopped, and a listing can skip one while others end. So
 * the kernel's own count must agree, once all that are known are still.
 */
static bool has_all(const struct pause *pause, int pid)
{
    unsigned stopped = 1;
    for (size_t i = 0; i < pause->count; i++)
        stopped += pause->tracees[i].state == STOPPED;
    return procfs_threads(pid).living == stopped;
}

static void stop_all(struct pause *pause, int pid)
{
    uint64_t deadline = sys_now() + PAUSE_PATIENCE;
    do {
        process_each_thread(pid, seize, pause);
        if (wait_until_still(pause, deadline) && has_all(pause, pid))
            return;
        sys_sleep(MILLISECOND / 10);
    } while (!pause->error && sys_now() < deadline && !procfs_thread_has_ended(pause->asker));
    pause->error = pause->error ? pause->error : -ETIMEDOUT;
}

void pause_serve(struct errand_slot *errand)
{
    struct pause pause = {.asker = errand->tid};
    stop_all(&pause, errand->pid);
    errand_answer(errand, pause.error);
    for (struct tracee *each = pause.tracees; each < pause.tracees + pause.count; each++) {
        if (is_still(each) && each->state == STOPPED) {
            restart_interrupted_call(each->tid);
            SYS(SYS_ptrace, PTRACE_DETACH, each->tid, 0, each->signal);
        }
    }
    free(pause.tracees);
}

void pause_collect_the_dead(int child)
{
    const int dead_tracees = (int)(WEXITED | WNOHANG | __WCLONE);
    for (siginfo_t dead; dead.si_pid = 0, waitid(P_ALL, 0, &dead, dead_tracees | WNOWAIT) == 0;) {
        if (!dead.si_pid || dead.si_pid == child || dead.si_code == CLD_TRAPPED)
            return;
        waitid(P_PID, (id_t)dead.si_pid, &dead, dead_tracees);
    }
}
