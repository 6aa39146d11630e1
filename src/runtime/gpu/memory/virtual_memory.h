/* Host memory through the driver's virtual memory API, where a probe shows that it works. */
#pragma once

#include "runtime/gpu/memory/allocations.h"

/* The size that host and device pieces must be multiples of; 0 if it does not work here. */
uint64_t virtual_memory_granule(const struct device *device);

/* A handle to host memory; with `is_exportable`, one that has a descriptor if it can. */
bool virtual_memory_create_on_host(const struct device *device, uint64_t bytes, bool is_exportable,
                                   uint64_t *handle);

/* Maps `device_bytes` and then the `tail`, and sets `key` to their address. */
bool virtual_memory_create_split(struct allocation *allocation);

/* No work on any device may still be using it. The tail is left to the caller. */
void virtual_memory_destroy_split(const struct allocation *allocation);

/* Unlike cuMemAlloc's memory, a mapping must be opened to each device that is to use it. */
void virtual_memory_admit_new_devices(void);
