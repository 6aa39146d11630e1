#include "setup/machine/mounts.h"

#include "base/sys.h"
#include "setup/machine/files.h"

#include <stdlib.h>
#include <string.h>

/* The kernel writes a space as \040. */
static void unescape(char *path)
{
    char *to = path;
    for (const char *from = path; *from; to++) {
        if (*from == '\\' && strspn(from + 1, "01234567") >= 3) {
            *to = (char)((from[1] - '0') * 64 + (from[2] - '0') * 8 + from[3] - '0');
            from += 4;
        } else {
            *to = *from++;
        }
    }
    *to = '\0';
}

static bool parse_line(struct mount_table *table, const char *line)
{
    const char *tail = strstr(line, " - ");
    *table->options = '\0';
    if (!tail || sscanf(line, "%*s %*s %*s %4095s %4095s", table->subtree, table->point) != 2 ||
        sscanf(tail, " - %31s %*s %255s", table->type, table->options) < 1)
        return false;
    unescape(table->subtree);
    unescape(table->point);
    return true;
}

bool mount_table_next(struct mount_table *table)
{
    if (!table->file)
        table->file = kernel_file_open(table->root, "proc/self/mountinfo");
    if (!table->file)
        return false;
    bool found = false;
    char *line = NULL;
    for (size_t capacity = 0; !found && getline(&line, &capacity, table->file) > 0;)
        found = parse_line(table, line);
    free(line);
    if (!found)
        (void)fclose(table->file);
    return found;
}

static bool contains(const char *folder, const char *path)
{
    size_t length = strlen(folder);
    return strncmp(folder, path, length) == 0 &&
           (length == 1 || path[length] == '/' || path[length] == '\0');
}

struct mount mount_holding(const char *root, const char *path)
{
    struct mount mount = {0};
    size_t longest = 0;
    for (struct mount_table table = {.root = root}; mount_table_next(&table);) {
        /* Of two mounts in one place, the later is on top. */
        if (!contains(table.point, path) || strlen(table.point) < longest)
            continue;
        longest = strlen(table.point);
        memcpy(mount.type, table.type, sizeof mount.type);
        const char *size = strstr(table.options, ",size=");
        mount.size_limit = size ? strtoull(size + strlen(",size="), NULL, 10) * KIB : 0;
    }
    return mount;
}
