/* Serves the job's faults: gives the unit a frame with its contents, and maps that. */
#pragma once

#include "runtime/pager/state.h"

/* The back ends' entry point; see struct fault_client. */
bool fault_serve(char *address, bool is_write, unsigned *version);

/* Does what faults on all of the range would. Needs the lock, and may release it. */
void fault_in_range(struct span range, bool for_writing);
