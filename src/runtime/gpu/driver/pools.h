/* The pools behind stream-ordered allocations. Safe from any thread. */
#pragma once

#include "runtime/gpu/driver/devices.h"

/* The driver cannot be asked where a pool is, so those that the job makes are noted. */
void pools_add(CUmemoryPool pool, const CUmemPoolProps *properties);
void pools_remove(CUmemoryPool pool);

/* NULL for a pool of host or managed memory. If it is on `likely`, no other is asked. */
struct device *pool_device(CUmemoryPool pool, const struct device *likely);

/* The one that cuMemAllocAsync uses. */
CUmemoryPool pool_of(const struct device *device);

uint64_t pool_attribute(CUmemoryPool pool, CUmemPool_attribute which);

/* What it can give without asking the device. */
uint64_t pool_idle_bytes(CUmemoryPool pool);
