/* Making room within --ram for memory that does not come from the pager. Safe from any thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct residency;

/* RAM that counts against the budget although the process's RSS does not show it, or not yet. */
struct reservation {
    uint64_t bytes;
};

/* Spills until `bytes` more fit. False if no amount of spilling would leave `slack` beside them. */
bool pager_reserve(struct reservation *reservation, uint64_t bytes, uint64_t slack);

/* The memory has been freed, or the RSS shows it now. A second call does nothing. */
void pager_unreserve(struct reservation *reservation);

/* The job has made small allocations, which are not paged: makes room for them. Cheap. */
void pager_check_budget(void);

/* Memory may now grow without any call: starts the thread that watches it. Allocates. */
void pager_watch(void);

/* Whether that much more fits without spilling; true if nothing could be spilled anyway. */
bool pager_has_room_for(uint64_t bytes);

/* Whether `bytes` more of shared memory fit, once all that is `mapped` of it has been touched. */
bool pager_has_room_to_share(uint64_t bytes, uint64_t mapped);

/* This process's memory, measured now: what cannot be spilled, and all of it by kind. */
uint64_t pager_unpageable(void);
struct residency pager_residency(void);
