#include "tools/doctor/gpu/cuda.h"

#include <dlfcn.h>
#include <stdio.h>

struct driver cuda;

const char *cuda_load(void)
{
    void *library = dlopen(DRIVER_NAME, RTLD_LAZY);
    if (!library)
        return dlerror();
    cuda = driver_look_up(library, dlsym);
    return NULL;
}

const char *cuda_error_name(CUresult result)
{
    static char number[32];
    const char *name = NULL;
    (void)snprintf(number, sizeof number, "error %d", (int)result);
    return CUDA(cuGetErrorName, result, &name) == CUDA_SUCCESS && name ? name : number;
}

CUresult cuda_enter_device(CUdevice device)
{
    CUcontext context = NULL;
    CUresult result = CUDA(cuInit, 0);
    result = result ? result : CUDA(cuDevicePrimaryCtxRetain, &context, device);
    return result ? result : CUDA(cuCtxPushCurrent_v2, context);
}
