#include "setup/machine/memory.h"

#include "base/procfs.h"
#include "base/sys.h"
#include "setup/machine/files.h"
#include "setup/machine/mounts.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The two cgroup versions' names for the same things. */
static const struct hierarchy {
    const char *file_system, *controller;
    const char *limits[2], *usage, *caches[2];
} hierarchies[] = {
    {"cgroup2",
     "",
     {"memory.max", "memory.high"},
     "memory.current",
     {"active_file ", "inactive_file "}},
    {"cgroup",
     "memory",
     {"memory.limit_in_bytes"},
     "memory.usage_in_bytes",
     {"total_active_file ", "total_inactive_file "}},
};

static uint64_t number_after(const char *text, const char *name)
{
    const char *line = procfs_find_line(text, name);
    return line ? strtoull(line + strlen(name), NULL, 10) : 0;
}

static bool list_has(const char *list, const char *item)
{
    size_t length = strlen(item);
    for (;; list++) {
        size_t found = strcspn(list, ",");
        if (found == length && strncmp(list, item, length) == 0)
            return true;
        list += found;
        if (!*list)
            return false;
    }
}

static bool find_own_group(const char *root, const struct hierarchy *hierarchy, char *group)
{
    char *lines = strdup(kernel_file_text(root, "proc/self/cgroup"));
    bool found = false;
    for (char *rest = lines, *line; !found && (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        found = line && list_has(controllers, hierarchy->controller);
        if (found)
            (void)snprintf(group, PATH_MAX, "%s", line);
    }
    free(lines);
    return found;
}

static void apply_group(const char *folder, const struct hierarchy *hierarchy,
                        struct machine_memory *memory)
{
    uint64_t used = strtoull(kernel_file_text(folder, hierarchy->usage), NULL, 10);
    const char *statistics = kernel_file_text(folder, "memory.stat");
    for (size_t i = 0; i < COUNT_OF(hierarchy->caches); i++)
        used = sub_sat(used, number_after(statistics, hierarchy->caches[i]));
    for (size_t i = 0; i < COUNT_OF(hierarchy->limits) && hierarchy->limits[i]; i++) {
        uint64_t limit =
            strtoull(kernel_file_text(folder, hierarchy->limits[i]), NULL, 10); /* 0: "max" */
        if (limit) {
            memory->total = min_u64(memory->total, limit);
            memory->available = min_u64(memory->available, sub_sat(limit, used));
        }
    }
}

/* A container mounts only its own subtree, `mounted`; every level that is visible may limit us. */
static void apply_ancestors(const char *root, const char *mount_point, const char *mounted,
                            const char *group, const struct hierarchy *hierarchy,
                            struct machine_memory *memory)
{
    size_t hidden = strcmp(mounted, "/") == 0 ? 0 : strlen(mounted);
    const char *below = strncmp(group, mounted, hidden) == 0 ? group + hidden : "";
    char folder[3 * PATH_MAX];
    int top = snprintf(folder, sizeof folder, "%s%s", root, mount_point);
    (void)snprintf(folder + top, sizeof folder - (size_t)top, "%s", below);
    for (;;) {
        apply_group(folder, hierarchy, memory);
        char *slash = strrchr(folder + top, '/');
        if (!slash)
            return;
        *slash = '\0';
    }
}

static void apply_hierarchy(const char *root, const struct hierarchy *hierarchy,
                            struct machine_memory *memory)
{
    char group[PATH_MAX];
    if (!find_own_group(root, hierarchy, group))
        return;
    for (struct mount_table table = {.root = root}; mount_table_next(&table);)
        if (strcmp(table.type, hierarchy->file_system) == 0 &&
            (!*hierarchy->controller || list_has(table.options, hierarchy->controller)))
            apply_ancestors(root, table.point, table.subtree, group, hierarchy, memory);
}

struct machine_memory machine_memory(const char *root)
{
    const char *meminfo = kernel_file_text(root, "proc/meminfo");
    struct machine_memory memory = {procfs_bytes(meminfo, "MemTotal:"),
                                    procfs_bytes(meminfo, "MemAvailable:")};
    for (size_t i = 0; i < COUNT_OF(hierarchies); i++)
        apply_hierarchy(root, &hierarchies[i], &memory);
    return memory;
}
