/*
 * Decides where each allocation goes: to the device, to host memory, or back as an error.
 *
 * Until a device has overflowed, whatever would have fitted without Overspill goes there. From then
 * on it keeps its headroom, because the driver loads kernels into that and cannot use RAM instead.
 */
#pragma once

#include "runtime/gpu/memory/request.h"

/* Whether this process's calls are ours to look at: not outside a job, nor after a fork. */
bool placement_is_active(void);
void placement_after_fork_in_child(void);

CUresult placement_allocate(struct request *request);

/* While this is above zero, the job meets the device's real limit, as a batch-size finder must. */
extern _Atomic int overflow_suspensions;

/* How much of a range that the job takes for device memory is in RAM. */
uint64_t placement_host_bytes(CUdeviceptr address, uint64_t bytes);

/* Turns the driver's answer to cuMemGetInfo into the job's. */
void placement_adjust_info(struct device *device, size_t *free, size_t *total);
