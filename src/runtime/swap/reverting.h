/*
 * Turns swapped pages back into the kind of mapping that the job made. Both need the table's lock,
 * and do nothing where the range is not SWAPPED.
 */
#pragma once

#include <stdint.h>

/* As MADV_DONTNEED leaves them: zeros, or what the job's own file holds. */
void revert_emptied(uintptr_t start, uintptr_t end);

/* With their contents, for a call that works only on the real thing. */
void revert_whole(uintptr_t start, uintptr_t end);
