/* What is known beforehand about the frameworks and about CUDA's releases. */
#pragma once

#include "tools/doctor/frameworks/binary.h"
#include "tools/doctor/version.h"

enum cuda_library { CUDART, CUBLAS, CUFFT, CUSOLVER, CUSPARSE, NVRTC, CUDNN, CUDA_LIBRARY_COUNT };

/* To add one, add an entry; python/probe/framework.py may then say more about it. */
struct framework {
    const char *module, *check, *title;
    const char *binaries[4]; /* patterns below site-packages; the first match opens the libraries */
    unsigned opens;          /* a bit for each cuda_library that it opens without linking it */
    bool compiles_kernels;   /* at run time, so what its files hold says nothing about a card */
    const char *how_to_install;
};

extern const struct framework frameworks[];
extern const size_t framework_count;

/* False if it is not known for that release. `version` is cuDNN's own for CUDNN, else CUDA's. */
bool cuda_soname(enum cuda_library library, struct version version, char soname[SONAME_BYTES]);

/* Whether it is one of the toolkit's libraries, cuDNN or NCCL; the driver is not. */
bool is_cuda_library(const char *soname);

/* The oldest driver release that runs programs built for this CUDA; 0 if unknown. */
int cuda_least_driver(struct version cuda);

struct version cuda_least_capability(struct version cuda);
