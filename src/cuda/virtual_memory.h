/* Host memory through the driver's virtual memory API, where a trial shows that it works. */
#pragma once

#include "cuda/allocations.h"

/* The size that host and device pieces must be multiples of; 0 if it does not work here. */
uint64_t virtual_memory_granule(const struct device *device);

/* Host memory in place of what the job `wanted` from cuMemCreate. */
CUresult virtual_memory_create_on_host(const struct device *device, uint64_t bytes,
                                       const CUmemAllocationProp *wanted,
                                       CUmemGenericAllocationHandle *handle);

/* Maps `device_bytes` and then `host_bytes`, and sets `key` to their address. */
bool virtual_memory_create_split(struct allocation *allocation);

/* No work on any device may still be using it. */
void virtual_memory_destroy_split(const struct allocation *allocation);

/* Unlike cuMemAlloc's memory, a mapping must be opened to each device that is to use it. */
void virtual_memory_admit_new_devices(void);
