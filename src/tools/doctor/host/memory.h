/* RAM and shared memory. */
#pragma once

#include "setup/machine/limits.h"
#include "setup/machine/memory.h"

void check_ram(struct machine_memory memory, const struct machine_limits *limits);
void check_shared_memory(const struct machine_limits *limits);
