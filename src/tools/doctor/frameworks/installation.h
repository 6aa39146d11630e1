/* One installed framework: what it needs, and what it would get. No verdicts yet. */
#pragma once

#include "tools/doctor/child.h"
#include "tools/doctor/frameworks/catalogue.h"
#include "tools/doctor/frameworks/loader.h"

enum { MAX_LIBRARIES = 32 };

struct library {
    char soname[SONAME_BYTES];
    char path[PATH_MAX];            /* empty if it would not be found */
    char true_soname[SONAME_BYTES]; /* the file's own, which a renamed one gives away */
};

struct built_for {
    struct version version;
    bool minor_known;
    char name[24]; /* "12.4", or just "12" */
};

struct installation {
    const struct framework *framework;
    const struct child *probe;
    struct text name; /* "PyTorch 2.4.1" */

    /* What it was built for. */
    enum { PLATFORM_UNKNOWN, PLATFORM_CPU, PLATFORM_ROCM, PLATFORM_CUDA } platform;
    struct built_for cuda, cudnn;
    struct architectures architectures;

    struct binary program;
    struct loader loader;
    struct library libraries[MAX_LIBRARIES];
    size_t library_count;

    /* What the cuDNN that it gets says of itself. */
    struct version found_cudnn, cuda_of_found_cudnn;

    bool imported, computed;
};

void installation_examine(struct installation *it, const struct framework *framework,
                          const struct child *probe);

/* By its name before ".so", such as "libcudnn"; NULL if it is not needed. */
const struct library *installation_library(const struct installation *it, const char *stem);
