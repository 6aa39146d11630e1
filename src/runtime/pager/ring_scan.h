/*
 * Finds rings for asynchronous I/O, through which the kernel reaches memory at any time. Their
 * libraries make system calls that no wrapper sees, but each leaves a descriptor or a mapping.
 */
#pragma once

#include "base/procfs.h"
#include "runtime/pager/pager.h"

/*
 * Whether there is a ring that is not trusted. Cheap, and sure to know of any on which a request
 * has been made before this call: so a frame that was unmapped before it is free of such I/O.
 * Needs the lock.
 */
bool ring_scan_finds_any(void);

/* The next call looks afresh. Needs the lock. */
void ring_scan_doubt(void);

/* A thorough look, which takes milliseconds. For the monitor, without the lock. */
enum device_use ring_scan_thoroughly(void);

/* Needs no lock. */
enum device_use ring_scan_use_of(const struct mapping *mapping);

void ring_scan_after_fork_in_child(void);
