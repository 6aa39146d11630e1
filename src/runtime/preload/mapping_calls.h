/* Swap must see every call that changes a mapping, by whichever road it comes. */
#pragma once

#include "runtime/swap/swap.h"

#include <errno.h>

/* A system call's number and arguments, as `call`. */
#define BEGIN_MAPPING_CALL(call_number, ...)                                                       \
    struct mapping_call call = {.number = (call_number), .arguments = {__VA_ARGS__}};              \
    swap_before_call(&call)

/* The job has been given this much that it can fill without another call. Keeps errno. */
void watch_if_worthwhile(uint64_t bytes, const void *caller);

/* Takes the result of libc's function, and passes it on. */
static inline long end_mapping_call(const struct mapping_call *call, long result)
{
    swap_after_call(call, result == -1 ? -errno : result);
    return result;
}
