/* Starting the pager, when the job first needs it. Not with the lock. */
#pragma once

#include <stdbool.h>

/* Reserves the address range and starts a fault back end. False if the pager stands aside. */
bool startup_pager(void);
