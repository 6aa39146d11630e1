/*
 * Memory for the moments when the ordinary allocator cannot be called: while dlsym looks for it,
 * and in a forked child before that allocator's own fork handler has unlocked it.
 */
#pragma once

#include "base/sys.h"

extern THREAD_LOCAL unsigned bootstrap_depth;

static inline void bootstrap_begin(void)
{
    bootstrap_depth++;
}

static inline void bootstrap_end(void)
{
    bootstrap_depth--;
}

enum { BOOTSTRAP_BYTES = 1 << 20 };
extern char bootstrap_memory[BOOTSTRAP_BYTES];

static inline bool bootstrap_owns(const void *block)
{
    return (uintptr_t)block - (uintptr_t)bootstrap_memory < BOOTSTRAP_BYTES;
}

/* Zeroed, and never reused. */
void *bootstrap_allocate(size_t bytes);
size_t bootstrap_size(const void *block);
