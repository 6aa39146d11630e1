/* The driver's functions as a table of pointers, so that nothing has to link with it. */
#pragma once

#include "cuda_api/calls.h"
#include "cuda_api/types.h"

#define DRIVER_NAME "libcuda.so.1"

/* A function that this driver lacks is NULL. */
struct driver {
#define X(symbol, name, version, suffix, parameters) CUresult(*symbol) parameters;
    CUDA_HOOKED_CALLS(X)
    CUDA_USED_CALLS(X)
#undef X
};

/* `find` is dlsym. */
static inline struct driver driver_look_up(void *library, void *(*find)(void *, const char *))
{
    struct driver found;
#define X(symbol, name, version, suffix, parameters)                                               \
    found.symbol = (__typeof__(found.symbol))find(library, #symbol);
    CUDA_HOOKED_CALLS(X)
    CUDA_USED_CALLS(X)
#undef X
    return found;
}
