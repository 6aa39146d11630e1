/* The two costs of worker processes: pages copied from their parent, and files in /dev/shm. */
#pragma once

#include <stdint.h>

/* Before the job starts. */
void loader_workers_begin(void);

/* These are slow to find out, so a call often leaves them as they were. */
void loader_workers_measure(void);
uint64_t loader_workers_shm_bytes(void);
