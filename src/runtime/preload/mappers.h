/*
 * Swapped memory reads as zeros after MADV_DONTNEED only if a wrapper has seen that call. So a
 * mapping is swapped only if the code that has made it gives no sign of calling in assembly.
 */
#pragma once

#include "runtime/swap/swap.h"

/* Takes the loader's lock, the first time that it sees a caller. */
enum mapper mapper_of(const void *caller, size_t bytes, bool of_file);
