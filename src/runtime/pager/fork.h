#pragma once

#include <stdbool.h>

/* Once, when the pager starts. */
bool fork_watch(void);

/* Stops a child of a raw clone or fork, which has our state but none of our threads. */
void fork_check_seen(void);
