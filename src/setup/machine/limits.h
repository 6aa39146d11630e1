/* What bounds a job besides the amount of RAM, and the hardware that makes it matter. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define NO_LIMIT UINT64_MAX

struct machine_limits {
    uint64_t physical_ram;
    uint64_t shared_total, shared_free; /* /dev/shm; 0 if there is none */
    uint64_t locked_memory;             /* ulimit -l */
    bool has_rdma, has_nvidia_card;
};

/* `root` is put before /proc, /sys and /dev: "" outside tests. */
struct machine_limits machine_limits(const char *root);
