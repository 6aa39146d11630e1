#include "cuda/driver.h"

#include "base/libc.h"

#include <dlfcn.h>
#include <pthread.h>

struct driver driver;
atomic_bool driver_is_known;

bool driver_adopt(const char *path)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (driver_is_known)
        return true;
    /* Never closed, so the functions stay valid. Looked up unlocked, as the loader has locks too.
     */
    void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    struct driver found = {0};
    if (library) {
#define X(symbol, name, version, suffix, parameters)                                               \
    found.symbol = (__typeof__(found.symbol))libc_dlsym()(library, #symbol);
        CUDA_HOOKED_CALLS(X)
        CUDA_USED_CALLS(X)
#undef X
    }
    dlerror();
    pthread_mutex_lock(&lock);
    if (!driver_is_known && found.cuInit) {
        driver = found;
        driver_is_known = true;
    }
    pthread_mutex_unlock(&lock);
    return driver_is_known;
}

bool driver_is_capturing(CUstream stream)
{
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    DRIVER(cuStreamIsCapturing, stream, &status);
    return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

struct driver_visit driver_enter(CUcontext context)
{
    struct driver_visit visit = {.mode = CU_STREAM_CAPTURE_MODE_RELAXED};
    visit.pushed = context && DRIVER(cuCtxPushCurrent_v2, context) == CUDA_SUCCESS;
    DRIVER(cuThreadExchangeStreamCaptureMode, &visit.mode);
    return visit;
}

void driver_leave(struct driver_visit visit)
{
    CUcontext popped;
    DRIVER(cuThreadExchangeStreamCaptureMode, &visit.mode);
    if (visit.pushed)
        DRIVER(cuCtxPopCurrent_v2, &popped);
}
