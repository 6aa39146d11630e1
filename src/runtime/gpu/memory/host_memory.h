/* Pinned RAM that stands in for device memory, under --overflow and --ram. Safe from any thread. */
#pragma once

#include "job/notices.h"
#include "runtime/gpu/driver/driver.h"

/* Claims room, which the host pager makes if it must. The bytes count as unseen to begin with. */
enum shortage host_memory_charge(uint64_t bytes);
void host_memory_refund(uint64_t bytes, bool outside_rss);

/* Pins bytes that have been charged, and finds out whether RSS shows them. Needs a context. */
bool host_memory_pin(uint64_t bytes, void **host, bool *outside_rss);

/* When this process was last given any. */
uint64_t host_memory_grown_at(void);
