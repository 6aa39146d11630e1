/*
 * Libraries whose own blocks are never paged. The C library hands its buffers to the kernel
 * through inner calls that no wrapper sees.
 */
#pragma once

#include <stdbool.h>

/* Exempts the library that contains `code`. */
void callers_exempt(const void *code);
bool caller_is_exempt(const void *return_address);
