/* Frees an address in the way that its backing needs, and refunds it. Safe from any thread. */
#pragma once

#include "runtime/gpu/driver/driver.h"

/* As cuMemFree and cuMemFreeAsync. An address that has no record goes to the driver. */
CUresult freeing_now(CUdeviceptr address);
CUresult freeing_in_order(CUdeviceptr address, CUstream stream);

/* Frees what has had to wait for a graph capture, unless there is another. */
void freeing_catch_up(void);

/* The driver has destroyed the context, and with it what it had allocated itself. */
void freeing_forget_context(CUcontext context);
