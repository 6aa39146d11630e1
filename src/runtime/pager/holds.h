/*
 * Keeps memory resident for the kernel or a device, which cannot wait for a fault: for one call
 * (a hold), until its block is freed (unevictable), or all of it for good (paging is disabled).
 * pager.h has those calls.
 */
#pragma once

#include "runtime/pager/state.h"

/* Makes all of a chunk accessible and writable. Needs the lock, and may release it. */
void holds_bring_in(struct chunk *chunk);
