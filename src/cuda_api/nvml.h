/*
 * The part of NVML's interface that the doctor uses. The unsuffixed calls are the ones whose
 * layouts every driver shares. `make test-doctor-frameworks` holds all this against nvml.h.
 */
#pragma once

typedef enum {
    NVML_SUCCESS = 0,
    NVML_ERROR_UNINITIALIZED = 1,
    NVML_ERROR_NOT_SUPPORTED = 3,
    NVML_ERROR_NOT_FOUND = 6,
    NVML_ERROR_INSUFFICIENT_SIZE = 7,
    NVML_ERROR_DRIVER_NOT_LOADED = 9,
    NVML_ERROR_LIBRARY_NOT_FOUND = 12,
    NVML_ERROR_FUNCTION_NOT_FOUND = 13,
    NVML_ERROR_LIB_RM_VERSION_MISMATCH = 18,
} nvmlReturn_t;

typedef struct nvmlDevice_st *nvmlDevice_t;

typedef struct {
    unsigned long long total, free, used;
} nvmlMemory_t;

typedef struct {
    unsigned pid;
    unsigned long long usedGpuMemory; /* all ones where the driver does not know */
} nvmlProcessInfo_v1_t;

// clang-format off
#define NVML_CALLS(X) \
    X(nvmlInit_v2, (void)) \
    X(nvmlSystemGetDriverVersion, (char *version, unsigned room)) \
    X(nvmlSystemGetProcessName, (unsigned pid, char *name, unsigned room)) \
    X(nvmlDeviceGetCount_v2, (unsigned *count)) \
    X(nvmlDeviceGetHandleByPciBusId_v2, (const char *bus_id, nvmlDevice_t *device)) \
    X(nvmlDeviceGetMemoryInfo, (nvmlDevice_t device, nvmlMemory_t *memory)) \
    X(nvmlDeviceGetComputeRunningProcesses, (nvmlDevice_t device, unsigned *count, nvmlProcessInfo_v1_t *processes)) \
    X(nvmlDeviceGetGraphicsRunningProcesses, (nvmlDevice_t device, unsigned *count, nvmlProcessInfo_v1_t *processes))
// clang-format on
