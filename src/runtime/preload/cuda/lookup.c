/* The ways in which a program finds the driver's functions at run time. */
#include "base/loader.h"
#include "base/sys.h"
#include "runtime/preload/callers.h"
#include "runtime/preload/cuda/hooks.h"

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

/*
 * TensorFlow and others export stubs under the driver's names, which load it at the first call.
 * Our exports come before those, so the calls that can be the first must load it in their place.
 */
static bool load_driver(void)
{
    if (!driver_find() && !dlopen(DRIVER_NAME, RTLD_LAZY))
        dlerror();
    return driver_find();
}

/* The driver passes its own allocations to the kernel module, so they are never paged. */
CUresult cuInit(unsigned flags)
{
    if (load_driver()) {
        callers_exempt((const void *)driver.cuInit);
        callers_note(ROLE_DRIVER, (const void *)driver.cuInit);
    }
    return DRIVER(cuInit, flags);
}

/* What the driver's resolver gives for exactly this version and kind of default stream. */
static void *resolved_function(const struct hook *hook)
{
    void *function = NULL;
    cuuint64_t flags = hook->per_thread ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM
                                        : CU_GET_PROC_ADDRESS_LEGACY_STREAM;
    if (driver.cuGetProcAddress_v2)
        driver.cuGetProcAddress_v2(hook->name, &function, hook->version, flags, NULL);
    else
        driver.cuGetProcAddress(hook->name, &function, hook->version, flags);
    return function;
}

/* By the answer and not by the question, as a later version may have another signature. */
static CUresult substitute(CUresult result, const char *name, void **function)
{
    if (result != CUDA_SUCCESS || !name || !function || !*function)
        return result;
    EACH_HOOK (hook) {
        if (strcmp(hook->name, name) == 0 && real_function(hook) &&
            resolved_function(hook) == *function) {
            *function = hook->wrapper;
            break;
        }
    }
    return result;
}

CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags)
{
    load_driver();
    CUresult result = DRIVER(cuGetProcAddress, name, function, version, flags);
    return substitute(result, name, function);
}

CUresult cuGetProcAddress_v2(const char *name, void **function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *status)
{
    load_driver();
    CUresult result = DRIVER(cuGetProcAddress_v2, name, function, version, flags, status);
    return substitute(result, name, function);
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

bool cuda_is_hooked(const char *symbol)
{
    return hook_for(symbol) != NULL;
}

void *cuda_dlsym(void *handle, const char *symbol)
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
