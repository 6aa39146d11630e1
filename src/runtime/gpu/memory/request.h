/* One call in which the job asks for GPU memory. */
#pragma once

#include "runtime/gpu/memory/allocations.h"

#define DEVICE_PAGE_BYTES (2 * MIB)
#define SMALL_ALIGNMENT 512

enum request_kind { REQUEST_PLAIN, REQUEST_STREAM_ORDERED, REQUEST_HANDLE };

struct request {
    enum request_kind kind;
    struct device *device;
    CUcontext context;
    uint64_t bytes;
    uint64_t pooled; /* stream-ordered: what its pool can give without asking the device */
    CUstream stream; /* stream-ordered */
    const CUmemAllocationProp *properties; /* a handle's */
    enum framework framework;              /* once it has been needed */

    /* Makes the job's own call, which writes `*result`. */
    CUresult (*ask_driver)(const struct request *request);
    const void *arguments;
    unsigned long long *result; /* an address or a handle */
};
