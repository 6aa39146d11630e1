#include "runtime/gpu/driver/driver.h"

#include "base/lock.h"

#include <dlfcn.h>

struct driver driver;
atomic_bool driver_is_known;

bool driver_adopt(const char *path)
{
    static struct lock lock = {.rank = RANK_DRIVER};
    if (driver_is_known)
        return true;
    /* Never closed, so the functions stay valid. Not under our lock, as the loader has its own. */
    void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    struct driver found = library ? driver_look_up(library, libc_dlsym()) : (struct driver){0};
    dlerror();
    lock_acquire(&lock);
    if (!driver_is_known && found.cuInit) {
        driver = found;
        driver_is_known = true;
    }
    lock_release(&lock);
    return driver_is_known;
}

int driver_attribute(CUdevice ordinal, CUdevice_attribute which)
{
    int value = 0;
    return DRIVER(cuDeviceGetAttribute, &value, which, ordinal) == CUDA_SUCCESS ? value : 0;
}

struct driver_scope driver_enter(CUcontext context)
{
    struct driver_scope scope = {.mode = CU_STREAM_CAPTURE_MODE_RELAXED};
    scope.pushed = context && DRIVER(cuCtxPushCurrent_v2, context) == CUDA_SUCCESS;
    DRIVER(cuThreadExchangeStreamCaptureMode, &scope.mode);
    return scope;
}

void driver_leave(struct driver_scope scope)
{
    CUcontext popped;
    DRIVER(cuThreadExchangeStreamCaptureMode, &scope.mode);
    if (scope.pushed)
        DRIVER(cuCtxPopCurrent_v2, &popped);
}
