/* Pinned RAM that stands in for device memory, under --overflow and --ram. Safe from any thread. */
#pragma once

#include "job/notices.h"
#include "runtime/gpu/driver/driver.h"
#include "runtime/pager/reserve.h"

/* Claims room, which the pager makes if it must. */
enum shortage host_memory_charge(uint64_t bytes, struct reservation *reservation);
void host_memory_refund(uint64_t bytes, struct reservation reservation);

/* Pins what has been reserved, and ends the reservation if the RSS shows it. Needs a context. */
bool host_memory_pin(struct reservation *reservation, void **host);

/* When this process was last given any. */
uint64_t host_memory_grown_at(void);
