/* What the pager does about the process's other mappings. For the monitor, without the lock. */
#pragma once

#include "base/procfs.h"

void process_maps_each(line_visitor *visit, void *context);

/*
 * Frames that have been moved never merge into one mapping, and a process may have only so many.
 * Near that limit, this stops recycling and then holds fewer frames.
 */
void process_maps_watch_count(void);

/*
 * For a fault, with the lock, which it may drop. Waits for a monitor that is late with that count.
 * If it stays late, the frames do not grow.
 */
void process_maps_check_overdue(void);

/*
 * Asks the kernel to reclaim large libraries' pages. That needs no pause, but works only on files
 * that the user may write to, and that no other process has mapped.
 */
void process_maps_page_out_code(void);

void process_maps_after_fork_in_child(void);
