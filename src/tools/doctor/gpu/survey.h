/* What the CUDA driver and NVML say about this machine. Neither needs a context for it. */
#pragma once

#include "cuda_api/nvml.h"
#include "cuda_api/types.h"
#include "tools/doctor/version.h"

#define VISIBLE_DEVICES "CUDA_VISIBLE_DEVICES"

enum { MAX_GPUS = 32, MAX_HOLDERS = 4 };

struct holder {
    unsigned pid;
    uint64_t bytes; /* 0 if unknown */
    char name[64];
};

struct gpu {
    char name[96], bus_id[32];
    struct version capability;
    uint64_t total;

    bool use_known;
    uint64_t used, free;
    unsigned holder_count;              /* all of them */
    struct holder holders[MAX_HOLDERS]; /* the largest, first */
};

struct gpus {
    /* From CUDA. */
    char load_error[256];
    CUresult error;
    char error_name[64];
    struct version cuda; /* the newest that the driver supports */
    int count;           /* the visible ones, numbered as a job sees them */
    struct gpu each[MAX_GPUS];

    /* From NVML. */
    nvmlReturn_t nvml_error;
    char driver_version[80];
    unsigned installed;
};

/* For child_call, on a struct gpus, in this order. */
void survey_cuda(void *data);
void survey_nvml(void *data);
