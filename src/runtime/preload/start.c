/* Joins the job when the library is loaded. */
#include "base/loader.h"
#include "job/job.h"
#include "runtime/attribution/attribution.h"
#include "runtime/pager/backend/signals/masks.h"
#include "runtime/pager/pager.h"
#include "runtime/preload/callers.h"
#include "runtime/preload/forks.h"
#include "runtime/preload/libc_symbols.h"
#include "runtime/preload/limits.h"
#include "runtime/preload/malloc.h"
#include "runtime/preload/sanitizers.h"
#include "runtime/preload/thread_start.h"
#include "runtime/preload/wrap.h"

#include <dlfcn.h>
#include <errno.h>
#include <gnu/libc-version.h>
#include <link.h>
#include <stdlib.h>

/* NULL unless the program is Python. */
__attribute__((weak, visibility("default"))) int Py_IsInitialized(void);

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
        callers_exempt((const void *)join_job); /* our threads block SIGSEGV, so cannot fault */
        const void *ahead = malloc_ahead_of_ours();
        callers_exempt(ahead);
        callers_note(ROLE_MALLOC, (const void *)NEXT(malloc));
        callers_note(ROLE_MALLOC_AHEAD, ahead);
        callers_note(ROLE_INTERPRETER, (const void *)Py_IsInitialized);
        descriptors_after_fork();
        forks_register_handlers();
        masks_adopt();
        thread_start_adopt_first();
        limits_remove_padding();
        pager_init();
        if (has_sanitizer()) {
            pager_disable(DISABLED_SANITIZER);
        } else {
            malloc_begin_tracking();
            libc_symbols_redirect();
        }
        attribution_begin();
    }
    errno = saved_errno;
}
