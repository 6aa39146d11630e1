/* Memory as allocators map it, which is swapped and not paged. */
#pragma once

#include "support/programs/program.h"

#include <pthread.h>
#include <sys/mman.h>

#define PAGE (4 * KIB)

enum { READ_WRITE = PROT_READ | PROT_WRITE, RESERVE = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE };

static inline char *reserved(size_t bytes, int protection)
{
    char *range = mmap(NULL, bytes, protection, RESERVE, -1, 0);
    REQUIRE(range != MAP_FAILED);
    return range;
}

static inline char *filled_reserve(size_t bytes, uint64_t seed)
{
    char *range = reserved(bytes, READ_WRITE);
    fill(range, bytes, seed);
    return range;
}

/* Whether a file stands behind this address now. */
static inline bool is_swapped(const void *address)
{
    FILE *maps = fopen("/proc/thread-self/maps", "re");
    char line[512];
    bool found = false;
    while (maps && fgets(line, sizeof line, maps)) {
        char *rest;
        uintptr_t start = strtoull(line, &rest, 16);
        if (start <= (uintptr_t)address && (uintptr_t)address < strtoull(rest + 1, NULL, 16))
            found = strstr(line, "(deleted)") != NULL;
    }
    REQUIRE(maps && fclose(maps) == 0);
    return found;
}

/* Goes through other memory until this has had to make way. */
static inline void swap_out(const void *address)
{
    char *other = filled_reserve(LARGE, 99);
    for (int pass = 0; !is_swapped(address); pass++) {
        REQUIRE(pass < 20);
        fill(other, LARGE, 99);
    }
    REQUIRE(munmap(other, LARGE) == 0);
}

static inline pthread_t started(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, run, argument) == 0);
    return thread;
}
