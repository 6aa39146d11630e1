/* Our versions of the driver's functions. They are exported, for programs that link to it. */
#pragma once

#include "cuda/driver.h"
#include "preload/wrap.h"

#define X(symbol, name, version, suffix, parameters) EXPORT CUresult symbol parameters;
CUDA_HOOKED_CALLS(X)
#undef X
