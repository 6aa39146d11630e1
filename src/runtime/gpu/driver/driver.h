/* The real driver, once the job has loaded or called it. */
#pragma once

#include "base/loader.h"
#include "cuda_api/functions.h"

#include <stdatomic.h>
#include <stdbool.h>

/* Constant once driver_is_known. */
extern struct driver driver;
extern atomic_bool driver_is_known;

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
