#include "runtime/pager/ring_scan.h"

#include "base/procfs.h"
#include "runtime/pager/process_maps.h"
#include "runtime/pager/state.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

/* A descriptor's number plus one, or 0. Before Linux 5.12, all rings have the same inode. */
static struct {
    atomic_int number;
    _Atomic uint64_t inode;
} trusted[MAX_TRUSTED_RINGS];

static struct descriptor sizes_file;
static uint64_t scanned_size, scanned_requests;
static bool has_found;

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

enum device_use pager_device_at(const char *path)
{
    return starts_with(path, "anon_inode:[io_uring]") ? USES_IO_URING
           : starts_with(path, "/[aio]")              ? USES_AIO
           : starts_with(path, "/dev/infiniband/")    ? USES_RDMA
                                                      : USES_NO_DEVICE;
}

static uint64_t inode_of(int fd)
{
    struct stat status = {0};
    SYS(SYS_fstat, fd, &status);
    return status.st_ino;
}

int pager_trust_ring(int fd)
{
    pager_distrust_ring(fd);
    for (int slot = 0; slot < MAX_TRUSTED_RINGS; slot++) {
        int vacant = 0;
        if (atomic_compare_exchange_strong(&trusted[slot].number, &vacant, fd + 1)) {
            trusted[slot].inode = inode_of(fd);
            return slot;
        }
    }
    return -1;
}

int pager_trusted_ring(int fd)
{
    for (int slot = 0; slot < MAX_TRUSTED_RINGS && fd >= 0; slot++)
        if (trusted[slot].number == fd + 1)
            return slot;
    return -1;
}

void pager_distrust_ring(int fd)
{
    int slot = pager_trusted_ring(fd);
    if (slot >= 0)
        trusted[slot].number = 0;
}

static bool is_untrusted_ring(int fd)
{
    char target[32];
    procfs_descriptor_target(fd, target, sizeof target);
    if (pager_device_at(target) != USES_IO_URING)
        return false;
    int slot = pager_trusted_ring(fd);
    return slot < 0 || trusted[slot].inode != inode_of(fd);
}

static bool has_ring_descriptor(void)
{
    long folder = SYS(SYS_openat, AT_FDCWD, OWN_DESCRIPTORS, O_RDONLY | O_CLOEXEC);
    _Alignas(struct dirent64) char entries[1024];
    bool found = false;
    /* With no descriptor to spare, every number below the limit is in use. */
    uint64_t in_use = folder == -EMFILE ? min_u64(sys_soft_limit(RLIMIT_NOFILE), INT32_MAX) : 0;
    for (uint64_t fd = 0; fd < in_use && !found; fd++)
        found = is_untrusted_ring((int)fd);
    for (long length; (length = SYS(SYS_getdents64, folder, entries, sizeof entries)) > 0;) {
        for (long at = 0; at < length && !found;) {
            const struct dirent64 *entry = (const struct dirent64 *)(entries + at);
            found = is_untrusted_ring((int)procfs_number(entry->d_name));
            at += entry->d_reclen;
        }
    }
    if (folder >= 0)
        SYS(SYS_close, folder);
    return found;
}

static bool is_trusted_inode(uint64_t inode)
{
    for (int slot = 0; slot < MAX_TRUSTED_RINGS; slot++)
        if (trusted[slot].number && trusted[slot].inode == inode)
            return true;
    return false;
}

enum device_use ring_scan_use_of(const struct mapping *mapping)
{
    enum device_use use = pager_device_at(mapping->path);
    return use == USES_IO_URING && is_trusted_inode(mapping->inode) ? USES_NO_DEVICE : use;
}

static void judge_mapping(const char *line, void *context)
{
    enum device_use *found = context;
    struct mapping mapping;
    if (procfs_mapping(line, &mapping) && ring_scan_use_of(&mapping) > *found)
        *found = ring_scan_use_of(&mapping);
}

/* Linux AIO has no descriptor. The machine's count of its requests says when to look for it. */
static bool has_new_aio_context(void)
{
    static char buffer[8 * KIB]; /* not on the stack, which may be a small alternate one */
    procfs_read("/proc/sys/fs/aio-nr", buffer, 32);
    uint64_t requests = procfs_number(buffer);
    enum device_use use = USES_NO_DEVICE;
    struct descriptor maps = {0};
    if (requests && requests != scanned_requests && procfs_open(&maps, OWN_MAPS) == 0) {
        procfs_each_line_through(&maps, buffer, sizeof buffer, judge_mapping, &use);
        descriptor_close(&maps);
    }
    scanned_requests = requests;
    return use != USES_NO_DEVICE;
}

/* A ring must be mapped to be used, and nothing that the pager does changes the mapped size. */
bool ring_scan_finds_any(void)
{
    DEBUG_CHECK(lock_held(&pager.lock));
    char sizes[32];
    procfs_read_own(&sizes_file, "statm", sizes, sizeof sizes, procfs_statm_has_memory);
    uint64_t size = procfs_number(sizes);
    if (!has_found && (size != scanned_size || !size))
        has_found = has_ring_descriptor() || has_new_aio_context();
    scanned_size = size;
    return has_found;
}

void ring_scan_doubt(void)
{
    scanned_size = scanned_requests = 0;
    has_found = false;
}

enum device_use ring_scan_thoroughly(void)
{
    enum device_use use = USES_NO_DEVICE;
    process_maps_each(judge_mapping, &use);
    return use == USES_NO_DEVICE && has_ring_descriptor() ? USES_IO_URING : use;
}

void ring_scan_after_fork_in_child(void)
{
    descriptor_close(&sizes_file);
    ring_scan_doubt();
}
