/* The part of the survey that comes from NVML: the cards' memory, and who holds it. */
#include "tools/doctor/gpu/survey.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PROCESSES = 1024 };

static struct {
#define X(symbol, parameters) nvmlReturn_t(*symbol) parameters;
    NVML_CALLS(X)
#undef X
} nvml;

#define NVML(symbol, ...) (nvml.symbol ? nvml.symbol(__VA_ARGS__) : NVML_ERROR_FUNCTION_NOT_FOUND)

static nvmlReturn_t start(void)
{
    void *library = dlopen("libnvidia-ml.so.1", RTLD_LAZY);
    if (!library)
        return NVML_ERROR_LIBRARY_NOT_FOUND;
#define X(symbol, parameters) nvml.symbol = (__typeof__(nvml.symbol))dlsym(library, #symbol);
    NVML_CALLS(X)
#undef X
    return NVML(nvmlInit_v2, );
}

static uint64_t bytes_of(const nvmlProcessInfo_v1_t *process)
{
    return process->usedGpuMemory == ULLONG_MAX ? 0 : process->usedGpuMemory;
}

static int largest_first(const void *a, const void *b)
{
    return (bytes_of(a) < bytes_of(b)) - (bytes_of(a) > bytes_of(b));
}

static void add_holder(struct gpu *gpu, const nvmlProcessInfo_v1_t *process)
{
    if (gpu->holder_count++ >= MAX_HOLDERS)
        return;
    struct holder *holder = &gpu->holders[gpu->holder_count - 1];
    char path[256] = "";
    if (NVML(nvmlSystemGetProcessName, process->pid, path, sizeof path - 1) != NVML_SUCCESS)
        *path = '\0';
    *holder = (struct holder){.pid = process->pid, .bytes = bytes_of(process)};
    (void)snprintf(holder->name, sizeof holder->name, "%s", basename(path));
}

static void list_holders(struct gpu *gpu, nvmlDevice_t device)
{
    static nvmlProcessInfo_v1_t processes[2 * MAX_PROCESSES];
    unsigned computing = MAX_PROCESSES;
    unsigned drawing = MAX_PROCESSES;
    if (NVML(nvmlDeviceGetComputeRunningProcesses, device, &computing, processes))
        computing = 0;
    if (NVML(nvmlDeviceGetGraphicsRunningProcesses, device, &drawing, processes + computing))
        drawing = 0;
    qsort(processes, computing + drawing, sizeof *processes, largest_first);
    for (unsigned i = 0; i < computing + drawing; i++) {
        bool repeated = false; /* a process that does both is in both lists */
        for (unsigned earlier = 0; earlier < i; earlier++)
            repeated = repeated || processes[earlier].pid == processes[i].pid;
        if (!repeated)
            add_holder(gpu, &processes[i]);
    }
}

void survey_nvml(void *data)
{
    struct gpus *gpus = data;
    gpus->nvml_error = start();
    if (gpus->nvml_error)
        return;
    (void)NVML(nvmlSystemGetDriverVersion, gpus->driver_version, sizeof gpus->driver_version);
    (void)NVML(nvmlDeviceGetCount_v2, &gpus->installed);
    for (struct gpu *gpu = gpus->each; gpu < gpus->each + gpus->count; gpu++) {
        /* By address, as NVML numbers the cards in its own way. */
        nvmlDevice_t device = NULL;
        nvmlMemory_t memory = {0};
        nvmlReturn_t error = NVML(nvmlDeviceGetHandleByPciBusId_v2, gpu->bus_id, &device);
        error = error ? error : NVML(nvmlDeviceGetMemoryInfo, device, &memory);
        if (error) {
            gpus->nvml_error = error;
            continue;
        }
        gpu->use_known = true;
        gpu->used = memory.used;
        gpu->free = memory.free;
        list_holders(gpu, device);
    }
}
