/* The thread that watches over the budget while the job makes no calls. */
#pragma once

/* Starts it and the I/O workers, or stops the job. Not with the pager's lock. */
void monitor_start_threads(void);

/* The same, unless they are running. From here on the pager can spill. */
void monitor_start_once(void);
