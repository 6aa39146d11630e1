/* What start.c calls in the wrappers of malloc. */
#pragma once

/* Once, before the job has threads. */
void malloc_begin_tracking(void);
