#include "base/spill_file.h"

#include "base/procfs.h"
#include "base/sys.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/fs.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

enum { OWNER_ONLY = S_IRUSR | S_IWUSR };

/* A put of this size starts for the disk at once, while the next is being copied. */
#define EARLY_WRITE_BYTES (512 * KIB)

static long open_unnamed(const char *folder)
{
    long fd =
        SYS(SYS_openat, AT_FDCWD, folder, O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, OWNER_ONLY);
    if (fd != -EOPNOTSUPP && fd != -EISDIR && fd != -EINVAL)
        return fd;

    /* Without O_TMPFILE the file has a name for an instant, while it is still empty. */
    static const char stem[] = "/.overspill-";
    char path[PATH_MAX + 64];
    memcpy(stpcpy(path, folder), stem, sizeof stem);
    sys_append_number(path, sys_random());
    fd = SYS(SYS_openat, AT_FDCWD, path, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, OWNER_ONLY);
    if (fd >= 0)
        SYS(SYS_unlinkat, AT_FDCWD, path, 0);
    return fd;
}

/* Or btrfs would checksum every write, and put it in new space. Others refuse, which is as well. */
static void forbid_copy_on_write(long fd)
{
    int flags = 0;
    if (SYS(SYS_ioctl, fd, FS_IOC_GETFLAGS, &flags) == 0) {
        flags = (flags | FS_NOCOW_FL) & ~FS_COMPR_FL;
        SYS(SYS_ioctl, fd, FS_IOC_SETFLAGS, &flags);
    }
}

int spill_file_open_unnamed(const char *folder)
{
    long fd = open_unnamed(folder);
    if (fd >= 0)
        forbid_copy_on_write(fd);
    return (int)fd;
}

static void set_direct(struct spill_file *file, bool direct)
{
    long result = DESCRIPTOR_CALL(&file->descriptor, SYS_fcntl, F_SETFL, direct ? O_DIRECT : 0);
    file->direct = direct && result == 0;
}

int spill_file_create(struct spill_file *file, const char *folder)
{
    int error = descriptor_adopt(&file->descriptor, spill_file_open_unnamed(folder));
    if (error)
        return error;
    struct stat status = {0};
    DESCRIPTOR_CALL(&file->descriptor, SYS_fstat, &status);
    /* Another thread's dup2 could have replaced the file before it was registered. */
    if (!S_ISREG(status.st_mode) || status.st_size != 0) {
        spill_file_close(file);
        return -EBADF;
    }
    file->device = status.st_dev;
    file->inode = status.st_ino;
    set_direct(file, true);
    return 0;
}

void spill_file_close(struct spill_file *file)
{
    descriptor_close(&file->descriptor);
}

bool spill_file_is_intact(struct spill_file *file)
{
    struct stat status = {0};
    return DESCRIPTOR_CALL(&file->descriptor, SYS_fstat, &status) == 0 &&
           status.st_dev == file->device && status.st_ino == file->inode;
}

void spill_file_extend(struct spill_file *file, uint64_t offset, uint64_t bytes)
{
    if (spill_file_is_intact(file))
        DESCRIPTOR_CALL(&file->descriptor, SYS_fallocate, 0, offset, bytes);
}

int spill_file_truncate(struct spill_file *file, uint64_t bytes)
{
    if (!spill_file_is_intact(file))
        return -EBADF;
    return (int)DESCRIPTOR_CALL(&file->descriptor, SYS_ftruncate, bytes);
}

int spill_file_put(struct spill_file *file, const char *data, uint64_t bytes, uint64_t offset,
                   bool direct)
{
    if (direct != file->direct)
        set_direct(file, direct);
    for (uint64_t done = 0; done < bytes;) {
        long moved = DESCRIPTOR_CALL(&file->descriptor, SYS_pwrite64, data + done, bytes - done,
                                     offset + done);
        if (moved <= 0 && !file->direct)
            return moved ? (int)moved : -ENOSPC;
        if (moved <= 0)
            set_direct(file, false);
        else
            done += (uint64_t)moved;
    }
    if (!file->direct && bytes >= EARLY_WRITE_BYTES)
        DESCRIPTOR_CALL(&file->descriptor, SYS_sync_file_range, offset, bytes,
                        SYNC_FILE_RANGE_WRITE);
    return 0;
}

int spill_file_sync(struct spill_file *file)
{
    return (int)DESCRIPTOR_CALL(&file->descriptor, SYS_fdatasync);
}

void spill_file_uncache(struct spill_file *file, uint64_t offset, uint64_t bytes)
{
    DESCRIPTOR_CALL(&file->descriptor, SYS_fadvise64, offset, bytes, POSIX_FADV_DONTNEED);
}

/* Cached pages would be a second copy in RAM, and count against a container's limit. */
static int drop_cached(struct spill_file *file, bool written, uint64_t offset, uint64_t bytes)
{
    const int wait_for_write =
        SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER;
    long result = 0;
    if (written)
        result =
            DESCRIPTOR_CALL(&file->descriptor, SYS_sync_file_range, offset, bytes, wait_for_write);
    spill_file_uncache(file, offset, bytes);
    return result == -EIO || result == -ENOSPC || result == -EDQUOT ? (int)result : 0;
}

static int transfer(struct spill_file *file, long call, struct iovec *parts, int count,
                    uint64_t start)
{
    if (!spill_file_is_intact(file))
        return -EBADF;
    uint64_t offset = start;
    while (count > 0) {
        bool direct = file->direct;
        long moved = DESCRIPTOR_CALL(&file->descriptor, call, parts, count, offset, 0);
        /* Refused after all, left unaligned by a short transfer, or a driver's own pages. */
        if ((moved == -EINVAL || moved == -EFAULT) && direct) {
            set_direct(file, false);
            continue;
        }
        if (moved == -EINTR)
            continue;
        if (moved <= 0)
            return moved ? (int)moved : -ENODATA;
        offset += (uint64_t)moved;
        for (; count > 0 && (size_t)moved >= parts->iov_len; parts++, count--)
            moved -= (long)parts->iov_len;
        if (count > 0) {
            parts->iov_base = (char *)parts->iov_base + moved;
            parts->iov_len -= (size_t)moved;
        }
    }
    return file->direct ? 0 : drop_cached(file, call == SYS_pwritev, start, offset - start);
}

int spill_file_write(struct spill_file *file, struct iovec *parts, int count, uint64_t offset)
{
    return transfer(file, SYS_pwritev, parts, count, offset);
}

int spill_file_read(struct spill_file *file, struct iovec *parts, int count, uint64_t offset)
{
    return transfer(file, SYS_preadv, parts, count, offset);
}

int spill_file_lend(struct spill_file *file, uint32_t loan, struct descriptor *heir)
{
    char path[48] = OWN_DESCRIPTORS;
    sys_append_number(path, (uint64_t)file->descriptor.number);
    int flags = O_RDONLY | O_CLOEXEC | (file->direct ? O_DIRECT : 0);
    int error = descriptor_adopt(heir, SYS(SYS_openat, AT_FDCWD, path, flags));
    if (error)
        return error;
    struct flock lock = {.l_type = F_RDLCK, .l_whence = SEEK_SET, .l_start = loan, .l_len = 1};
    error = (int)DESCRIPTOR_CALL(heir, SYS_fcntl, F_OFD_SETLK, &lock);
    if (error == -EINVAL) /* gVisor has only locks on whole files, so all loans end together */
        error = (int)DESCRIPTOR_CALL(heir, SYS_flock, LOCK_SH | LOCK_NB);
    if (error)
        descriptor_close(heir);
    return error;
}

bool spill_file_is_lent(struct spill_file *file, uint32_t first, uint32_t last)
{
    struct flock lock = {
        .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = first, .l_len = last - first + 1};
    long error = DESCRIPTOR_CALL(&file->descriptor, SYS_fcntl, F_OFD_GETLK, &lock);
    if (error != -EINVAL)
        return error || lock.l_type != F_UNLCK;
    return DESCRIPTOR_CALL(&file->descriptor, SYS_flock, LOCK_EX | LOCK_NB) != 0 ||
           DESCRIPTOR_CALL(&file->descriptor, SYS_flock, LOCK_UN) != 0;
}

void spill_file_inherit(struct spill_file *file, struct descriptor *heir)
{
    if (descriptor_is_open(heir))
        DESCRIPTOR_CALL(heir, SYS_dup3, file->descriptor.number, O_CLOEXEC);
    descriptor_close(heir);
}
