/* Who is asking for memory, read from the call stack. */
#pragma once

#include <stdbool.h>

enum framework {
    FRAMEWORK_UNKNOWN,      /* nobody has looked */
    FRAMEWORK_NONE,         /* takes a refusal as final: Caffe, Caffe2 and every other program */
    FRAMEWORK_CUDA_LIBRARY, /* the same, and what the headroom is kept for: cuBLAS, cuDNN */
    FRAMEWORK_NCCL,         /* needs real device memory, to share it with other devices and cards */
    FRAMEWORK_PYTORCH,
    FRAMEWORK_CUPY,
    FRAMEWORK_TENSORFLOW,
    FRAMEWORK_JAX,
};

enum framework framework_identify(void);

/* It answers a refusal by flushing its cache and asking again. */
static inline bool framework_has_cache(enum framework framework)
{
    return framework == FRAMEWORK_PYTORCH || framework == FRAMEWORK_CUPY;
}

/* It takes regions under a ceiling of its own, and asks for a tenth less after a refusal. */
static inline bool framework_takes_regions(enum framework framework)
{
    return framework == FRAMEWORK_TENSORFLOW || framework == FRAMEWORK_JAX;
}

/* JAX, when it preallocates: its allocator aborts if it comes to need a second region. */
bool framework_has_one_region(enum framework framework);

/* Whether that region is filled from its high end. Known once JAX has been identified. */
bool framework_fills_downwards(enum framework framework);

/* The fraction of a device that JAX's one region takes, or its default if that is more. */
double framework_fraction_of_total(void);

enum { CALLERS_KEPT = 24 };

/* The return addresses that led here, from the first outside Overspill and the runtime; or NULL. */
const void *const *framework_callers(void *room[CALLERS_KEPT]);
