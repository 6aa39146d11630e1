#include "runtime/pager/backend/segv.h"

#include "base/lock.h"
#include "base/sys.h"

#include <errno.h>
#include <string.h>
#include <ucontext.h>

/* glibc's other name for sigaction, which preload/ does not wrap. */
extern int libc_sigaction(int, const struct sigaction *, struct sigaction *) __asm__("__sigaction");

enum { STAND_IN = SIGSTKFLT };

static const struct fault_client *client;
static struct lock action_lock = {.rank = RANK_SEGV_ACTION};
static struct sigaction job_action;
static long installed_in; /* a pid: a vfork child shares these variables but not our handlers */

void segv_mask_to_kernel(sigset_t *mask)
{
    if (sigismember(mask, SIGSEGV)) {
        sigdelset(mask, SIGSEGV);
        sigaddset(mask, STAND_IN);
    }
}

void segv_mask_to_job(sigset_t *mask)
{
    if (sigismember(mask, STAND_IN))
        sigaddset(mask, SIGSEGV);
}

static void set_mask(sigset_t *mask)
{
    uint64_t bits;
    segv_mask_to_kernel(mask);
    memcpy(&bits, mask, sizeof bits);
    sys_set_signal_mask(bits);
}

void segv_unblock(void)
{
    sigset_t mask;
    sigemptyset(&mask);
    SYS(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &mask, sizeof(uint64_t));
    if (sigismember(&mask, SIGSEGV))
        set_mask(&mask);
}

/* A real fault happens again on return, so the core dump shows the job's own instruction. */
static void die_by_default(const siginfo_t *info)
{
    libc_sigaction(SIGSEGV, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    SYS(SYS_rt_tgsigqueueinfo, SYS(SYS_getpid), SYS(SYS_gettid), SIGSEGV, info);
}

static void pass_to_job(siginfo_t *info, ucontext_t *context)
{
    lock_acquire(&action_lock);
    struct sigaction action = job_action;
    if (action.sa_flags & SA_RESETHAND)
        job_action.sa_handler = SIG_DFL;
    lock_release(&action_lock);

    bool is_fault = info->si_code > 0;
    if (action.sa_handler == SIG_IGN && !is_fault)
        return;
    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN ||
        (is_fault && sigismember(&context->uc_sigmask, STAND_IN))) {
        die_by_default(info);
        return;
    }
    sigorset(&action.sa_mask, &action.sa_mask, &context->uc_sigmask);
    if (!(action.sa_flags & SA_NODEFER))
        sigaddset(&action.sa_mask, SIGSEGV);
    set_mask(&action.sa_mask);
    if (action.sa_flags & SA_SIGINFO)
        action.sa_sigaction(SIGSEGV, info, context);
    else
        action.sa_handler(SIGSEGV);
}

/*
 * A fault on accessible memory usually means that another thread had it served first. If it comes
 * again with nothing changed, the job has protected the page itself.
 */
static bool serve(char *address, enum fault_access access)
{
    static THREAD_LOCAL char *needless_address;
    static THREAD_LOCAL unsigned needless_version;
    unsigned version = 0;
    bool served = client->serve(address, access == ACCESS_WRITE, &version);
    if (!served && access == ACCESS_UNKNOWN) /* the page can be read, so this was a write */
        served = client->serve(address, true, &version);
    bool repeated = address == needless_address && version == needless_version;
    needless_address = !served && !repeated ? address : NULL;
    needless_version = version;
    return served || needless_address;
}

static void on_segv(int signal, siginfo_t *info, void *untyped_context)
{
    (void)signal;
    ucontext_t *context = untyped_context;
    enum fault_access access = arch_fault_access(context);
    bool in_blocks =
        (uintptr_t)info->si_addr - (uintptr_t)client->blocks.start < client->blocks.bytes;
    if (info->si_code <= 0 || !in_blocks || access == ACCESS_EXECUTE ||
        !serve(info->si_addr, access))
        pass_to_job(info, context);
}

int segv_install(const struct fault_client *new_client)
{
    /* On the alternate stack, or the job's handler would never hear of a stack overflow. */
    struct sigaction ours = {.sa_sigaction = on_segv,
                             .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
    memset(&ours.sa_mask, 0xff, sizeof ours.sa_mask);
    uint64_t mask = sys_block_signals();
    lock_acquire(&action_lock);
    client = new_client;
    int error = libc_sigaction(SIGSEGV, &ours, &job_action) == 0 ? 0 : -errno;
    if (!error)
        installed_in = SYS(SYS_getpid);
    lock_release(&action_lock);
    sys_set_signal_mask(mask);
    return error;
}

int segv_job_sigaction(const struct sigaction *action, struct sigaction *previous)
{
    int result = 0;
    uint64_t mask = sys_block_signals();
    lock_acquire(&action_lock);
    if (!installed_in) {
        result = libc_sigaction(SIGSEGV, action, previous);
    } else {
        *previous = job_action;
        /* A vfork child keeps our handler until it runs a program, which resets it anyway. */
        if (action && installed_in == SYS(SYS_getpid))
            job_action = *action;
    }
    lock_release(&action_lock);
    sys_set_signal_mask(mask);
    return result;
}

void segv_before_fork(void)
{
    lock_acquire(&action_lock);
}

void segv_after_fork(bool in_child)
{
    if (in_child && installed_in)
        installed_in = SYS(SYS_getpid);
    lock_release(&action_lock);
}
