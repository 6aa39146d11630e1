/* Who is asking for memory, read from the call stack. */
#pragma once

#include <stdbool.h>

enum client {
    CLIENT_UNKNOWN, /* nobody has looked */
    CLIENT_PLAIN,   /* takes a refusal as final: Caffe, Caffe2 and every other program */
    CLIENT_LIBRARY, /* the same, and what the headroom is kept for: cuBLAS, cuDNN */
    CLIENT_NCCL,    /* needs real device memory, to share it with other devices and cards */
    CLIENT_PYTORCH,
    CLIENT_CUPY,
    CLIENT_TENSORFLOW,
    CLIENT_JAX,
};

enum client client_identify(void);

/* It answers a refusal by flushing its cache and asking again. */
static inline bool client_has_cache(enum client client)
{
    return client == CLIENT_PYTORCH || client == CLIENT_CUPY;
}

/* It takes regions under a ceiling of its own, and asks for a tenth less after a refusal. */
static inline bool client_takes_regions(enum client client)
{
    return client == CLIENT_TENSORFLOW || client == CLIENT_JAX;
}

/* JAX, when it preallocates: its allocator aborts if it comes to need a second region. */
bool client_has_one_region(enum client client);

/* Whether that region is filled from its high end. Known once JAX has been identified. */
bool client_fills_downwards(enum client client);

/* The fraction of a device that JAX's one region takes, or its default if that is more. */
double client_fraction_of_total(void);

enum { CALLERS_KEPT = 24 };

/* The return addresses that led here, from the first outside Overspill and the runtime; or NULL. */
const void *const *client_callers(void *room[CALLERS_KEPT]);
