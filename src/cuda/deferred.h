/*
 * Pinned memory that the job has freed in stream order. It is kept until the stream has got that
 * far. Safe from any thread.
 */
#pragma once

#include "cuda/allocations.h"

CUresult deferred_add(const struct allocation *allocation, CUstream stream);

/* Hands over one of about this size, making `stream` wait for its last user. Pinning is slow. */
bool deferred_reuse(uint64_t bytes, CUcontext context, CUstream stream,
                    struct allocation *allocation);

/* Frees those that have been idle for a moment or, with `all`, waits for all. True if any. */
bool deferred_free(bool all);

void deferred_forget_context(CUcontext context);
