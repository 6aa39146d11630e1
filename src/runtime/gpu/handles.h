/*
 * The job's memory from cuMemCreate, which lives until every reference and every mapping has gone.
 * A BACKING_SPLIT handle is the job's name for two: its own is the head, and the tail is mapped
 * behind it. Safe from any thread. As in allocations.h, a record changes before its memory is
 * freed.
 *
 * Invariant: a host-backed handle has a reference of ours with the driver for as long as its record
 * lasts, so that it can become a spare. [the simulated driver rejects a handle that has been
 * released]
 */
#pragma once

#include "runtime/gpu/memory/allocations.h"

void handles_add(const struct allocation *allocation);

/* As the driver's calls. A handle that has no record, being another process's, goes to the driver.
 */
CUresult handles_retain(CUmemGenericAllocationHandle *handle, void *address);
CUresult handles_release(CUmemGenericAllocationHandle handle);
CUresult handles_map(CUdeviceptr address, uint64_t bytes, CUmemGenericAllocationHandle handle);
CUresult handles_unmap(CUdeviceptr address, uint64_t bytes);

/* Another process is to get it. False if it would get only the head. */
bool handles_may_export(CUmemGenericAllocationHandle handle);

/* How much of the range is mapped host memory. */
uint64_t handles_host_bytes(CUdeviceptr address, uint64_t bytes);
