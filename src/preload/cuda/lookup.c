/* The ways in which a program finds the driver's functions at run time. */
#include "base/libc.h"
#include "base/sys.h"
#include "preload/callers.h"
#include "preload/cuda/hooks.h"

#include <dlfcn.h>
#include <string.h>

static const struct hook {
    const char *symbol, *name;
    int version;
    bool per_thread;
    void *wrapper;
    size_t real; /* an offset into `driver` */
} hooks[] = {
#define X(symbol, name, version, suffix, parameters)                                               \
    {#symbol, #name, version, sizeof #suffix > 1, (void *)symbol, offsetof(struct driver, symbol)},
    CUDA_HOOKED_CALLS(X)
#undef X
};

#define EACH_HOOK(hook)                                                                            \
    for (const struct hook *hook = hooks; hook < hooks + COUNT_OF(hooks); hook++)

static void *real_function(const struct hook *hook)
{
    return driver_is_known ? *(void **)((char *)&driver + hook->real) : NULL;
}

/* The driver passes its own allocations to the kernel module, so they are never paged. */
CUresult cuInit(unsigned flags)
{
    if (driver_find())
        callers_exempt((const void *)driver.cuInit);
    return DRIVER(cuInit, flags);
}

/*
 * A newer version of a function may have another signature. It is the one that we know only if
 * the driver gives the same answer for the version that we know.
 */
static bool is_same_function(const struct hook *hook, void *function, cuuint64_t flags)
{
    void *known = NULL;
    if (driver.cuGetProcAddress_v2)
        driver.cuGetProcAddress_v2(hook->name, &known, hook->version, flags, NULL);
    else
        driver.cuGetProcAddress(hook->name, &known, hook->version, flags);
    return function == known;
}

static CUresult substitute(CUresult result, const char *name, void **function, int version,
                           cuuint64_t flags)
{
    if (result != CUDA_SUCCESS || !name || !function || !*function)
        return result;
    bool per_thread = flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    const struct hook *best = NULL;
    EACH_HOOK (hook) {
        /* The list has the later version, and the per-thread variant, after the other. */
        if (strcmp(hook->name, name) == 0 && hook->version <= version &&
            (per_thread || !hook->per_thread))
            best = hook;
    }
    if (best && real_function(best) && is_same_function(best, *function, flags))
        *function = best->wrapper;
    return result;
}

CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags)
{
    CUresult result = DRIVER(cuGetProcAddress, name, function, version, flags);
    return substitute(result, name, function, version, flags);
}

CUresult cuGetProcAddress_v2(const char *name, void **function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *status)
{
    CUresult result = DRIVER(cuGetProcAddress_v2, name, function, version, flags, status);
    return substitute(result, name, function, version, flags);
}

static const struct hook *hook_for(const char *symbol)
{
    if (symbol && symbol[0] == 'c' && symbol[1] == 'u')
        EACH_HOOK (hook) {
            if (strcmp(hook->symbol, symbol) == 0)
                return hook;
        }
    return NULL;
}

static void adopt_if_driver(void *function)
{
    Dl_info info;
    if (driver_is_known || !dladdr(function, &info))
        return;
    const char *slash = strrchr(info.dli_fname, '/');
    if (strncmp(slash ? slash + 1 : info.dli_fname, "libcuda.so", strlen("libcuda.so")) == 0)
        driver_adopt(info.dli_fname);
}

static void *hooked_dlsym(void *handle, const char *symbol)
{
    const struct hook *hook = hook_for(symbol);
    void *found = libc_dlsym()(handle, symbol);
    if (found == hook->wrapper) {
        /* Only our own export: with no driver, the job must find what it would without us. */
        if (driver_find() && real_function(hook))
            return found;
        return libc_dlsym()(RTLD_NEXT, symbol);
    }
    if (found)
        adopt_if_driver(found);
    return found && found == real_function(hook) ? hook->wrapper : found;
}

dlsym_function choose_dlsym(void *handle, const char *symbol);

__attribute__((used)) dlsym_function choose_dlsym(void *handle, const char *symbol)
{
    return handle != RTLD_NEXT && hook_for(symbol) ? hooked_dlsym : libc_dlsym();
}

/* RTLD_NEXT and the search scope depend on the return address, so dlsym must be jumped to. */
__asm__(".text\n"
        ".globl dlsym\n"
        ".type dlsym, @function\n"
        "dlsym:\n"
        "    .cfi_startproc\n"
        "    endbr64\n"
        "    sub $24, %rsp\n"
        "    .cfi_adjust_cfa_offset 24\n"
        "    mov %rdi, (%rsp)\n"
        "    mov %rsi, 8(%rsp)\n"
        "    call choose_dlsym\n"
        "    mov (%rsp), %rdi\n"
        "    mov 8(%rsp), %rsi\n"
        "    add $24, %rsp\n"
        "    .cfi_adjust_cfa_offset -24\n"
        "    jmp *%rax\n"
        "    .cfi_endproc\n"
        ".size dlsym, . - dlsym\n");
