/* Starting the pager, when the job first needs it. Not with the lock. */
#pragma once

#include <stdbool.h>

/* Reserves the address range and starts a fault back end. False if paging is disabled. */
bool startup_pager(void);
