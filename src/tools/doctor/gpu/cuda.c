#include "tools/doctor/gpu/cuda.h"

#include "tools/doctor/gpu/survey.h"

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

static CUresult describe(struct gpu *gpu, CUdevice device)
{
    size_t total = 0;
    (void)CUDA(cuDeviceGetName, gpu->name, sizeof gpu->name - 1, device);
    (void)CUDA(cuDeviceGetPCIBusId, gpu->bus_id, sizeof gpu->bus_id - 1, device);
    (void)CUDA(cuDeviceGetAttribute, &gpu->capability.major,
               CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
    (void)CUDA(cuDeviceGetAttribute, &gpu->capability.minor,
               CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
    CUresult result = CUDA(cuDeviceTotalMem_v2, &total, device);
    gpu->total = total;
    return result;
}

void survey_cuda(void *data)
{
    struct gpus *gpus = data;
    const char *problem = cuda_load();
    if (problem) {
        (void)snprintf(gpus->load_error, sizeof gpus->load_error, "%s", problem);
        return;
    }
    int version = 0;
    int count = 0;
    (void)CUDA(cuDriverGetVersion, &version);
    gpus->cuda = version_of_cuda(version);
    CUresult result = CUDA(cuInit, 0);
    result = result ? result : CUDA(cuDeviceGetCount, &count);
    count = count < MAX_GPUS ? count : MAX_GPUS;
    for (CUdevice device = 0; !result && device < count; device++)
        result = describe(&gpus->each[device], device);
    gpus->error = result || count > 0 ? result : CUDA_ERROR_NO_DEVICE;
    gpus->count = gpus->error ? 0 : count;
    (void)snprintf(gpus->error_name, sizeof gpus->error_name, "%s", cuda_error_name(gpus->error));
}
