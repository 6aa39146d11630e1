#include "setup/machine/limits.h"

#include "base/procfs.h"
#include "base/sys.h"
#include "setup/machine/files.h"
#include "setup/machine/mounts.h"

#include <ctype.h>
#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>

enum { NVIDIA_VENDOR = 0x10de, DISPLAY_CLASS = 3 };

/* Valid until the next call. */
static const char *under(const char *root, const char *name)
{
    static char path[2 * PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%s", root, name);
    return path;
}

static uint64_t soft_limit(const char *limits, const char *name)
{
    const char *line = procfs_find_line(limits, name);
    const char *value = line ? line + strlen(name) + strspn(line + strlen(name), " ") : "";
    return isdigit((unsigned char)*value) ? strtoull(value, NULL, 10) : NO_LIMIT;
}

static bool is_nvidia_card(const char *device)
{
    return strtoul(kernel_file_text(device, "vendor"), NULL, 16) == NVIDIA_VENDOR &&
           strtoul(kernel_file_text(device, "class"), NULL, 16) >> 16 == DISPLAY_CLASS;
}

/* With no `test`, any entry will do. */
static bool has_entry(const char *root, const char *name, bool (*test)(const char *path))
{
    DIR *folder = opendir(under(root, name));
    if (!folder)
        return false;
    bool found = false;
    for (struct dirent *entry; !found && (entry = readdir(folder));) {
        char path[PATH_MAX];
        (void)snprintf(path, sizeof path, "%s/%s/%s", root, name, entry->d_name);
        found = entry->d_name[0] != '.' && (!test || test(path));
    }
    closedir(folder);
    return found;
}

struct machine_limits machine_limits(const char *root)
{
    struct machine_limits limits = {0};
    limits.physical_ram = procfs_bytes(kernel_file_text(root, "proc/meminfo"), "MemTotal:");
    limits.locked_memory =
        soft_limit(kernel_file_text(root, "proc/self/limits"), "Max locked memory");
    limits.has_rdma = has_entry(root, "sys/class/infiniband", NULL);
    limits.has_nvidia_card = has_entry(root, "sys/bus/pci/devices", is_nvidia_card);

    struct statvfs status;
    if (statvfs(under(root, "dev/shm"), &status) == 0) {
        uint64_t size = mount_holding(root, "/dev/shm").size_limit;
        uint64_t blocks = status.f_blocks; /* none, if it has been mounted without a limit */
        limits.shared_total = size ? size : blocks ? blocks * status.f_frsize : limits.physical_ram;
        limits.shared_free =
            min_u64(limits.shared_total, blocks ? status.f_bavail * status.f_frsize : NO_LIMIT);
    }
    return limits;
}
