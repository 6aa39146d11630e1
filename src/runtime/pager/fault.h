/* Making memory accessible: for a fault, and ahead of a system call. */
#pragma once

#include "runtime/pager/state.h"

/* The back ends' entry point; see struct fault_client. */
bool fault_serve(char *address, bool is_write, unsigned *version);

/* Makes a chunk ordinary memory again, as far as it can be. Needs the lock, and may release it. */
void fault_restore_chunk(struct chunk *chunk);

/* Makes all of a chunk accessible and writable. Needs the lock, and may release it. */
void fault_in_chunk(struct chunk *chunk);
