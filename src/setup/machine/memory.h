/* How much RAM this machine, or this container, can give a job. */
#pragma once

#include <stdint.h>

struct machine_memory {
    uint64_t total;     /* physical memory, or the tightest cgroup limit */
    uint64_t available; /* what is left of that, counting caches as free */
};

/* `root` is put before /proc and /sys: "" outside tests. Zeros if /proc cannot be read. */
struct machine_memory machine_memory(const char *root);
