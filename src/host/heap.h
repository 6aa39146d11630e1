#pragma once

#include <stdbool.h>

/* Divides the reserved range between the two heaps. */
bool heap_init(void);
