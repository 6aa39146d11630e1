/* The real driver, once the job has loaded or called it. */
#pragma once

#include "base/libc.h"
#include "cuda_api/calls.h"
#include "cuda_api/types.h"

#include <stdatomic.h>
#include <stdbool.h>

#define DRIVER_NAME "libcuda.so.1"

/* A function that this driver lacks is NULL. Constant once driver_is_known. */
extern struct driver {
#define X(symbol, name, version, suffix, parameters) CUresult(*symbol) parameters;
    CUDA_HOOKED_CALLS(X)
    CUDA_USED_CALLS(X)
#undef X
} driver;

extern atomic_bool driver_is_known;

static inline struct driver driver_look_up(void *library, dlsym_function find)
{
    struct driver found;
#define X(symbol, name, version, suffix, parameters)                                               \
    found.symbol = (__typeof__(found.symbol))find(library, #symbol);
    CUDA_HOOKED_CALLS(X)
    CUDA_USED_CALLS(X)
#undef X
    return found;
}

/* Takes the loaded library `path` for the driver, unless one is known already. Calls none of it. */
bool driver_adopt(const char *path);

static inline bool driver_find(void)
{
    return driver_is_known || driver_adopt(DRIVER_NAME);
}

#define DRIVER(symbol, ...)                                                                        \
    (!driver_find()  ? CUDA_ERROR_NOT_INITIALIZED                                                  \
     : driver.symbol ? driver.symbol(__VA_ARGS__)                                                  \
                     : CUDA_ERROR_NOT_SUPPORTED)

/* The per-thread variants read the null stream differently; our own calls must say which. */
static inline CUstream driver_stream(CUstream stream, bool per_thread)
{
    return stream || !per_thread ? stream : CU_STREAM_PER_THREAD;
}

/* 0 if this driver does not know the attribute. */
int driver_attribute(CUdevice ordinal, CUdevice_attribute which);

/*
 * Brackets calls that we make on the job's behalf: `context` is current unless it is NULL, and
 * they do not break a graph capture that is under way.
 */
struct driver_scope {
    bool pushed;
    CUstreamCaptureMode mode;
};

struct driver_scope driver_enter(CUcontext context);
void driver_leave(struct driver_scope scope);
