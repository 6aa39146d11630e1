/*
 * The heaps of glibc's malloc. It empties pages unseen, which then show the swap file and not
 * zeros; but it never relies on those.
 */
#pragma once

#include "base/sys.h"

/*
 * Adds them to what has been found. `can_read` says whether the page at an address is private
 * memory that nobody watches.
 */
void glibc_heaps_find(bool (*can_read)(uintptr_t address));
