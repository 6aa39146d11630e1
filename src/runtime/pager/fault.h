/* Making memory accessible: for a fault, and ahead of a system call. */
#pragma once

#include "runtime/pager/state.h"

/* The back ends' entry point; see struct fault_client. */
bool access_serve_fault(char *address, bool is_write, unsigned *version);

/* Makes a chunk ordinary memory again, as far as it can be. Needs the lock, and may release it. */
void access_restore(struct chunk *chunk);

/* Makes all of a chunk accessible and writable. Needs the lock, and may release it. */
void access_bring_in(struct chunk *chunk);
