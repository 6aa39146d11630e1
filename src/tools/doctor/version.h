/* A version of CUDA or cuDNN, or a compute capability. */
#pragma once

#include <stdbool.h>

struct version {
    int major, minor; /* a major of 0: unknown */
};

/* For "%d.%d". */
#define VERSION_PARTS(version) (version).major, (version).minor

/* "12.4.1", "9", or CUDA's own 12040. Unknown for anything else, and for NULL. */
struct version version_parse(const char *text);

/* The same, but a bare number is cuDNN's: 7605, or 90100 from cuDNN 9 on. */
struct version version_parse_cudnn(const char *text);

/* False for "12" and "12.x". */
bool version_states_minor(const char *text);

static inline struct version version_of_cuda(int number)
{
    return (struct version){number / 1000, number % 1000 / 10};
}

static inline struct version version_of_cudnn(int number)
{
    int scale = number >= 10000 ? 10000 : 1000;
    return (struct version){number / scale, number % scale / 100};
}

static inline bool version_before(struct version a, struct version b)
{
    return a.major != b.major ? a.major < b.major : a.minor < b.minor;
}

static inline bool version_equal(struct version a, struct version b)
{
    return a.major == b.major && a.minor == b.minor;
}
