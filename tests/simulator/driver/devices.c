/* Initialisation, devices and contexts. */
#include "simulator/driver/state.h"

#include "simulator/driver/breakdown.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct simulator sim;

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static _Thread_local CUcontext stack[16];
static _Thread_local size_t depth;

uint64_t setting(const char *name, uint64_t fallback)
{
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : fallback;
}

bool setting_is(const char *name, const char *value)
{
    const char *text = getenv(name);
    return text && strcmp(text, value) == 0;
}

CUresult enter(const char *function)
{
    static uint64_t calls;
    pthread_mutex_lock(&lock);
    const char *failing = getenv("SIM_FAIL");
    size_t length = strlen(function);
    if (failing && strncmp(failing, function, length) == 0 && failing[length] == ':' &&
        ++calls == strtoull(failing + length + 1, NULL, 10)) {
        (void)fprintf(stderr, "simulator: failing %s\n", function);
        return (CUresult)setting("SIM_ERROR", CUDA_ERROR_UNKNOWN);
    }
    break_down_if_asked(function);
    return sim.initialised || strcmp(function, "cuInit") == 0 ? CUDA_SUCCESS
                                                              : CUDA_ERROR_NOT_INITIALIZED;
}

void leave(const CUresult *unused)
{
    (void)unused;
    pthread_mutex_unlock(&lock);
}

static int read_list(const char *text, uint64_t values[MAX_SIMULATED_DEVICES])
{
    int count = 0;
    for (char *end; *text && count < MAX_SIMULATED_DEVICES; text = *end ? end + 1 : end)
        values[count++] = strtoull(text, &end, 10);
    return count;
}

/* A program can define this, to look around while its CUDA runtime is starting. */
__attribute__((weak, visibility("default"))) void sim_on_init(void);

CUresult cuInit(unsigned flags)
{
    ENTER();
    REQUIRE(flags == 0, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(!sim.initialised, CUDA_SUCCESS);
    if (sim_on_init)
        sim_on_init();
    const char *sizes_text = getenv("SIM_DEVICES");
    const char *visible_text = getenv("CUDA_VISIBLE_DEVICES");
    uint64_t sizes[MAX_SIMULATED_DEVICES] = {0};
    uint64_t visible[MAX_SIMULATED_DEVICES];
    int physical_count = read_list(sizes_text ? sizes_text : "256", sizes);
    int count = read_list(visible_text ? visible_text : "0,1,2,3,4,5,6,7", visible);
    for (int i = 0; i < count && visible[i] < (uint64_t)physical_count; i++)
        sim.devices[sim.device_count++] = (struct device){
            .physical = (int)visible[i], .total = sizes[visible[i]] * MIB, .pool.location = i};
    sim.initialised = sim.device_count > 0;
    return sim.initialised ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDriverGetVersion(int *version)
{
    *version = (int)setting("SIM_VERSION", 13000);
    return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char **name)
{
    *name = error == CUDA_ERROR_OUT_OF_MEMORY ? "CUDA_ERROR_OUT_OF_MEMORY"
            : error == CUDA_ERROR_UNKNOWN     ? "CUDA_ERROR_UNKNOWN"
                                              : NULL;
    return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

bool is_device(CUdevice device)
{
    return device >= 0 && device < sim.device_count;
}

bool supports_host_location(CUmemLocationType type)
{
    if (setting_is("SIM_HOST_VMM", "both") || setting_is("SIM_HOST_VMM", "none"))
        return setting_is("SIM_HOST_VMM", "both");
    return (type == CU_MEM_LOCATION_TYPE_HOST) == setting_is("SIM_HOST_VMM", "host");
}

#define ENTER_WITH_DEVICE()                                                                        \
    ENTER();                                                                                       \
    REQUIRE(is_device(device), CUDA_ERROR_INVALID_DEVICE)

CUresult cuDeviceGetCount(int *count)
{
    ENTER();
    *count = sim.device_count;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    ENTER();
    REQUIRE(is_device(ordinal), CUDA_ERROR_INVALID_DEVICE);
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    ENTER_WITH_DEVICE();
    if (attribute == CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID)
        *value = getenv("SIM_NUMA_NODE") ? (int)setting("SIM_NUMA_NODE", 0) : -1;
    else if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)
        *value = (int)setting("SIM_CAPABILITY", 90) / 10;
    else if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)
        *value = (int)setting("SIM_CAPABILITY", 90) % 10;
    else if (attribute == CU_DEVICE_ATTRIBUTE_HOST_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED)
        *value = supports_host_location(CU_MEM_LOCATION_TYPE_HOST);
    else if (attribute == CU_DEVICE_ATTRIBUTE_HOST_NUMA_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED)
        *value = supports_host_location(CU_MEM_LOCATION_TYPE_HOST_NUMA);
    else
        *value = 1;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int room, CUdevice device)
{
    ENTER_WITH_DEVICE();
    (void)snprintf(name, (size_t)room, "Simulated GPU");
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device)
{
    ENTER_WITH_DEVICE();
    memset(uuid, sim.devices[device].physical + 1, sizeof *uuid);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char *text, int room, CUdevice device)
{
    ENTER_WITH_DEVICE();
    (void)snprintf(text, (size_t)room, "0000:%02x:00.0", sim.devices[device].physical);
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice device)
{
    ENTER_WITH_DEVICE();
    *bytes = sim.devices[device].total;
    return CUDA_SUCCESS;
}

CUcontext current(void)
{
    return stack[depth] && stack[depth]->alive ? stack[depth] : NULL;
}

static CUcontext new_context(CUdevice device)
{
    CUcontext context = calloc(1, sizeof *context);
    *context = (struct CUctx_st){.device = device, .alive = true};
    return context;
}

static void tear_down(CUcontext context)
{
    streams_finish(context);
    memory_destroy_context(context);
    context->alive = false;
    context->error = CUDA_SUCCESS;
}

CUresult cuCtxCreate_v2(CUcontext *context, unsigned flags, CUdevice device)
{
    ENTER_WITH_DEVICE();
    REQUIRE(flags == 0, CUDA_ERROR_INVALID_VALUE);
    stack[++depth] = *context = new_context(device);
    return CUDA_SUCCESS;
}

CUresult cuCtxDestroy_v2(CUcontext context)
{
    ENTER();
    REQUIRE(context && context->alive && context != sim.devices[context->device].primary,
            CUDA_ERROR_INVALID_CONTEXT);
    tear_down(context);
    depth -= depth && stack[depth] == context;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    ENTER_WITH_DEVICE();
    if (!sim.devices[device].primary)
        sim.devices[device].primary = new_context(device);
    *context = sim.devices[device].primary;
    (*context)->alive = true;
    sim.devices[device].primary_references++;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device)
{
    ENTER_WITH_DEVICE();
    REQUIRE(sim.devices[device].primary_references, CUDA_ERROR_INVALID_CONTEXT);
    if (--sim.devices[device].primary_references == 0)
        tear_down(sim.devices[device].primary);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice device)
{
    ENTER_WITH_DEVICE();
    if (sim.devices[device].primary)
        tear_down(sim.devices[device].primary);
    return CUDA_SUCCESS;
}

CUresult cuCtxDestroy(CUcontext context)
{
    return cuCtxDestroy_v2(context);
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device)
{
    return cuDevicePrimaryCtxRelease_v2(device);
}

CUresult cuDevicePrimaryCtxReset(CUdevice device)
{
    return cuDevicePrimaryCtxReset_v2(device);
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active)
{
    ENTER_WITH_DEVICE();
    *flags = 0;
    *active = sim.devices[device].primary && sim.devices[device].primary->alive;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context)
{
    ENTER();
    stack[depth] = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context)
{
    ENTER();
    *context = stack[depth];
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext context)
{
    ENTER();
    REQUIRE(context && context->alive, CUDA_ERROR_INVALID_CONTEXT);
    REQUIRE(depth + 1 < sizeof stack / sizeof(CUcontext), CUDA_ERROR_UNKNOWN);
    stack[++depth] = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent_v2(CUcontext *context)
{
    ENTER();
    REQUIRE(depth > 0, CUDA_ERROR_INVALID_CONTEXT);
    *context = stack[depth--];
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    ENTER();
    REQUIRE(current(), CUDA_ERROR_INVALID_CONTEXT);
    *device = current()->device;
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void)
{
    ENTER_WITH_CONTEXT(false);
    REQUIRE(!captures_invalidate(current()), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    return streams_finish(current());
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags)
{
    ENTER_WITH_CONTEXT(false);
    REQUIRE(flags == 0 && peer && peer != current(), CUDA_ERROR_INVALID_VALUE);
    REQUIRE(!setting("SIM_NO_PEERS", 0), CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
    sim.devices[current()->device].peers |= 1U << peer->device;
    return CUDA_SUCCESS;
}

uint64_t sim_device_bytes(CUdevice device)
{
    return sim.devices[device].used;
}

uint64_t sim_pinned_bytes(void)
{
    return sim.pinned;
}

uint64_t sim_newly_pinned_bytes(void)
{
    return sim.newly_pinned;
}

uint64_t sim_host_to_host_bytes(void)
{
    return sim.host_to_host;
}

uint64_t sim_host_traffic(void)
{
    return sim.host_traffic;
}

uint64_t sim_copied_bytes(void)
{
    return sim.copied;
}

uint64_t sim_object_count(void)
{
    return sim.objects;
}
