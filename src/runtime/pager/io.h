/* Moving a unit's contents between its frame and the store. */
#pragma once

#include "runtime/pager/units.h"

/*
 * Gives `frame` the contents of the LOADING `unit`, releasing the lock meanwhile if there is work
 * to do. Stops the job if they cannot be read.
 */
void io_load(struct unit *unit, struct frame *frame);

/* The workers' task. */
bool io_work(struct workers *workers, void *scratch);
