/* The driver as a job reaches it, so through Overspill's hooks if they are there. Children only. */
#pragma once

#include "cuda_api/functions.h"

extern struct driver cuda;

/* NULL, or the loader's complaint. */
const char *cuda_load(void);

#define CUDA(symbol, ...) (cuda.symbol ? cuda.symbol(__VA_ARGS__) : CUDA_ERROR_NOT_SUPPORTED)

/* "CUDA_ERROR_NO_DEVICE", valid until the next call. */
const char *cuda_error_name(CUresult result);

/* Starts the driver, and makes the device's primary context current. */
CUresult cuda_enter_device(CUdevice device);
