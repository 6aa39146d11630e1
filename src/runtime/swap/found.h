/*
 * Memory that glibc and the loader map through calls that no wrapper sees. It is looked for after
 * each survey, and enters the table of ranges only when it is swapped. Needs the round's lock.
 */
#pragma once

#include "runtime/swap/ranges.h"

enum { MAX_FOUND = 8192 };

void found_clear(void);

/* It must overlap none of the others. Past MAX_FOUND it is left out, and so is not swapped. */
void found_add(uintptr_t start, uintptr_t end, enum range_kind kind);

/* The first part of one that lies in [start, end); false, and `part` as it was, if none does. */
bool found_first(uintptr_t start, uintptr_t end, struct range *part);

/* Reads by a system call, since outside a pause such memory can go at any moment. */
bool found_peek(uintptr_t address, void *into, size_t bytes);
