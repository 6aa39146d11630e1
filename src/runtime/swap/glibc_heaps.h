/*
 * glibc's malloc maps its heaps through calls that no wrapper sees, so they are looked for. It also
 * empties pages unseen, which then show the swap file and not zeros; but it never relies on those.
 */
#pragma once

#include "runtime/swap/ranges.h"

/*
 * Finds out where they are now. `can_read` says whether the page at an address is private memory
 * that nobody watches.
 */
void glibc_heaps_find(bool (*can_read)(uintptr_t address));

/* The first part of one that lies in [start, end); false, and `part` as it was, if none does. */
bool glibc_heaps_first(uintptr_t start, uintptr_t end, struct range *part);
