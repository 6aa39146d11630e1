#pragma once

#include <stdbool.h>

/* Divides the reserved range between the two heaps. */
bool heap_init(void);

/* Whether blocks share their chunks at this address. */
bool heap_is_packed(const char *address);
