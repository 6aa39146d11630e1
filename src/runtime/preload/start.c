/* Joins the job when the library is loaded, and sees to forks. */
#include "base/loader.h"
#include "job/job.h"
#include "runtime/attribution/attribution.h"
#include "runtime/gpu/placement.h"
#include "runtime/pager/backend/segv.h"
#include "runtime/pager/pager.h"
#include "runtime/preload/bootstrap.h"
#include "runtime/preload/callers.h"
#include "runtime/preload/malloc.h"
#include "runtime/preload/wrap.h"

#include <dlfcn.h>
#include <errno.h>
#include <gnu/libc-version.h>
#include <link.h>
#include <stdlib.h>
#include <unistd.h>

static void before_fork(void)
{
    if (job)
        pager_before_fork();
}

static void after_fork_in_parent(void)
{
    if (job)
        pager_after_fork_in_parent();
}

static void after_fork_in_child(void)
{
    if (!job)
        return;
    int saved_errno = errno;
    bootstrap_begin();
    placement_after_fork_in_child();
    pager_after_fork_in_child();
    attribution_after_fork_in_child(budget_inherited());
    bootstrap_end();
    errno = saved_errno;
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): glibc's names
int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void), void *dso);
pid_t _Fork(void);

/*
 * The handlers registered first run closest to the fork. Ours must be those, since any other
 * handler may touch spilled memory.
 */
static void register_fork_handlers(void)
{
    static atomic_flag registered = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&registered))
        NEXT(__register_atfork)(before_fork, after_fork_in_parent, after_fork_in_child, NULL);
}

EXPORT int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void),
                             void *dso)
{
    register_fork_handlers();
    return NEXT(__register_atfork)(prepare, parent, child, dso);
}

/* A fork that skips the handlers. A child cannot use our blocks without them. */
EXPORT pid_t _Fork(void)
{
    return pager_range.bytes || !NEXT(_Fork) ? fork() : NEXT(_Fork)();
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

/* One that is linked into the program, or preloaded before us; or NULL. */
static const void *malloc_ahead_of_ours(void)
{
    void *first = libc_dlsym()(RTLD_DEFAULT, "malloc");
    const ElfW(Sym) *symbol = NULL;
    Dl_info place;
    /* A program that takes malloc's address has a stub for it, and no definition. */
    bool defined = dladdr1(first, &place, (void **)&symbol, RTLD_DL_SYMENT) && symbol &&
                   symbol->st_shndx != SHN_UNDEF;
    return defined && first != (void *)malloc ? first : NULL;
}

__attribute__((constructor)) static void join_job(void)
{
    static const char other_user[] =
        "overspill: this process may not read the job's state, so its memory is not managed\n";
    int saved_errno = errno;
    next_resolve_all();
    const char *address = getenv(JOB_VARIABLE);
    int error = address ? job_attach(address) : -ENOENT;
    if (error == -EACCES || error == -EPERM)
        SYS(SYS_write, 2, other_user, sizeof other_user - 1);
    if (!error) {
        callers_exempt((const void *)gnu_get_libc_version);
        callers_exempt((const void *)_r_debug.r_brk); /* a function in the dynamic loader */
        callers_exempt((const void *)NEXT(malloc));   /* its arenas hold the small blocks */
        callers_exempt(malloc_ahead_of_ours());
        register_fork_handlers();
        segv_unblock();
        pager_init();
        malloc_begin_tracking();
        attribution_begin();
    }
    errno = saved_errno;
}
