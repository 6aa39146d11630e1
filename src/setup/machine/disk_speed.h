/* Measures how fast a folder's disk writes and reads. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct disk_speed {
    uint64_t write, read; /* bytes a second */
    bool direct;
};

/* With the spill files' own calls, which go past the page cache. NULL, or what went wrong. */
const char *disk_speed_measure(const char *folder, uint64_t free_bytes, struct disk_speed *speed);
