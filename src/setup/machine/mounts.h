/* The mounted file systems. `root` is put before /proc: "" outside tests. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Starts with only `root` set, and must be read to its end. */
struct mount_table {
    const char *root;
    FILE *file;

    /* The current mount: which part of its file system is mounted, and where. */
    char subtree[PATH_MAX], point[PATH_MAX];
    char type[32], options[256];
};

bool mount_table_next(struct mount_table *table);

struct mount {
    char type[32];       /* empty if unknown */
    uint64_t size_limit; /* a tmpfs's size= option, or 0 */
};

/* `path` is absolute and has no links. */
struct mount mount_holding(const char *root, const char *path);
