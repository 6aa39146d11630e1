#include "setup/machine/spill_dir.h"

#include "base/spill_file.h"
#include "base/sys.h"

#include <errno.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>

/* Less than this is used only where nothing better exists. */
#define ROOMY_BYTES (4 * GIB)

static bool is_remote(uint32_t type)
{
    static const uint32_t types[] = {
        NFS_SUPER_MAGIC,
        AFS_SUPER_MAGIC,
        V9FS_MAGIC,
        0xFF534D42 /* CIFS */,
        0xFE534D42 /* SMB2 */,
        0x00C36400 /* Ceph */,
        0x0BD00BD0 /* Lustre */,
        0x47504653 /* GPFS */,
        0x19830326 /* BeeGFS */,
        0xAAD7AAEA /* PanFS */,
        0x65735546 /* FUSE: sshfs, bucket mounts */,
    };
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (type == types[i])
            return true;
    return false;
}

const char *spill_dir_check(const char *path, struct spill_dir *dir)
{
    struct statfs status;
    if (!realpath(path, dir->path) || statfs(dir->path, &status) != 0)
        return strerror(errno);
    if (status.f_type == TMPFS_MAGIC || (uint32_t)status.f_type == RAMFS_MAGIC)
        return "it is kept in RAM (tmpfs), so spilling there would free nothing";
    dir->free_bytes = status.f_bavail * (uint64_t)status.f_bsize;
    dir->is_remote = is_remote((uint32_t)status.f_type);

    struct spill_file file = {0};
    int error = spill_file_create(&file, dir->path);
    spill_file_close(&file);
    return error ? strerror(-error) : NULL;
}

bool spill_dir_find(struct spill_dir *dir)
{
    const char *candidates[] = {
        getenv("SLURM_TMPDIR"),
        getenv("PBS_JOBFS"),
        getenv("_CONDOR_SCRATCH_DIR"),
        getenv("LOCAL_SCRATCH"),
        getenv("TMPDIR"),
        "/var/tmp",
        "/tmp",
        getenv("HOME"),
        ".",
    };
    *dir = (struct spill_dir){0};
    for (size_t i = 0; i < COUNT_OF(candidates) && dir->free_bytes < ROOMY_BYTES; i++) {
        struct spill_dir candidate;
        if (candidates[i] && !spill_dir_check(candidates[i], &candidate) && !candidate.is_remote &&
            candidate.free_bytes > 2 * dir->free_bytes)
            *dir = candidate;
    }
    return dir->free_bytes > 0;
}
