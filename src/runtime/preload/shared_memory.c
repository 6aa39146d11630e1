#include "runtime/preload/shared_memory.h"

#include "job/job.h"
#include "job/tuning.h"
#include "runtime/pager/reserve.h"
#include "runtime/preload/wrap.h"
#include "runtime/swap/swap.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

/* The mode of a file that has been left behind. */
enum { LEFT_BEHIND = S_IFREG | S_ISVTX };

#define PATH_BYTES (sizeof SHM_FOLDER + NAME_MAX + 1)

/* The errand must be ended once the name, if any, leads to `path`. */
static int open_stand_in(struct errand_terms *terms, struct errand_slot **errand,
                         char path[JOB_ADDRESS_SIZE])
{
    terms->kind = ERRAND_SHARED_FILE;
    int theirs = errand_ask(terms, errand);
    if (theirs < 0) {
        POST_NOTICE(NOTICE_SHARED_STAYS, terms->bytes, (uint64_t)-theirs);
        return -1;
    }
    job_descriptor_path(theirs, path);
    long fd = SYS(SYS_openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        errand_end(*errand);
    return fd < 0 ? -1 : (int)fd;
}

static bool passes_budget(uint64_t bytes)
{
    return bytes >= MIN_MOVED_SHARED_BYTES && !pager_has_room_to_share(bytes, swap_shared_bytes());
}

int shared_memory_file_for(size_t bytes)
{
    if (!job || !passes_budget(bytes))
        return -1;
    char path[JOB_ADDRESS_SIZE];
    struct errand_slot *errand;
    uint64_t mask = sys_block_signals();
    int fd =
        open_stand_in(&(struct errand_terms){.bytes = round_up(bytes, PAGE_BYTES)}, &errand, path);
    if (fd >= 0) {
        errand_end(errand);
        POST_NOTICE(NOTICE_SHARED_MOVED, 0);
    }
    sys_set_signal_mask(mask);
    return fd;
}

bool shared_memory_was_left_behind(int fd)
{
    struct stat status = {0};
    return job->ledger.has_moved_names && SYS(SYS_fstat, fd, &status) == 0 &&
           status.st_mode == LEFT_BEHIND && !status.st_nlink;
}

/* Its name, or none if it has been unlinked. False unless it is an empty file right in /dev/shm. */
static bool is_new_segment(int fd, struct stat *status, char name[NAME_MAX + 1])
{
    char path[PATH_BYTES + 16];
    if (SYS(SYS_fstat, fd, status) != 0 || !S_ISREG(status->st_mode) || status->st_size != 0 ||
        status->st_nlink > 1)
        return false;
    procfs_descriptor_target(fd, path, sizeof path);
    const char *rest = path + sizeof SHM_FOLDER;
    if (strncmp(path, SHM_FOLDER "/", sizeof SHM_FOLDER) != 0 || strchr(rest, '/') ||
        (SYS(SYS_fcntl, fd, F_GETFL) & O_ACCMODE) != O_RDWR)
        return false;
    (void)snprintf(name, NAME_MAX + 1, "%.*s", status->st_nlink ? NAME_MAX : 0, rest);
    return true;
}

/* A program outside the job could not open it by name, so any other moves only if it must. */
static bool is_for_the_job_alone(const char *name)
{
    return !*name || strncmp(name, "torch_", strlen("torch_")) == 0;
}

/* Giving a file its size claims no memory, so several could seem to fit. Hence the fallocate. */
static bool fits_folder(int fd, const struct statfs *folder, const struct errand_terms *terms)
{
    uint64_t total = (uint64_t)folder->f_blocks * (uint64_t)folder->f_bsize;
    uint64_t left = (uint64_t)folder->f_bavail * (uint64_t)folder->f_bsize;
    uint64_t spare = margin_of(SHM_SPARE, total);
    bool yields = is_for_the_job_alone(terms->name) && terms->bytes > spare / 64;
    if (total && terms->bytes + (yields ? spare : 0) > left)
        return false;
    return !total || total > SMALL_SHM_BYTES ||
           SYS(SYS_fallocate, fd, FALLOC_FL_KEEP_SIZE, 0, terms->bytes) != -ENOSPC;
}

/* The kernel grants a lease only on a file that nobody else has open. */
static bool is_open_only_here(int fd)
{
    long signal = SYS(SYS_fcntl, fd, F_GETSIG);
    SYS(SYS_fcntl, fd, F_SETSIG, SIGURG); /* for an open meanwhile; SIGIO would end the process */
    long result = SYS(SYS_fcntl, fd, F_SETLEASE, F_WRLCK);
    SYS(SYS_fcntl, fd, F_SETLEASE, F_UNLCK);
    SYS(SYS_fcntl, fd, F_SETSIG, signal);
    return result != -EAGAIN;
}

/* A link's time says which job has made it, as a later launcher can have the same process id. */
static struct timespec job_stamp(void)
{
    return (struct timespec){.tv_sec = (time_t)(job->token % INT32_MAX)};
}

static bool replace_name(const char *name, const char *target)
{
    char path[PATH_BYTES];
    char draft[PATH_BYTES];
    (void)snprintf(path, sizeof path, SHM_FOLDER "/%s", name);
    (void)snprintf(draft, sizeof draft, SHM_FOLDER "/.overspill-%" PRIx64, sys_random());
    if (SYS(SYS_symlinkat, target, AT_FDCWD, draft) != 0)
        return false;
    struct timespec times[] = {job_stamp(), job_stamp()};
    SYS(SYS_utimensat, AT_FDCWD, draft, times, AT_SYMLINK_NOFOLLOW);
    if (SYS(SYS_renameat, AT_FDCWD, draft, AT_FDCWD, path) == 0)
        return true;
    SYS(SYS_unlinkat, AT_FDCWD, draft, 0);
    return false;
}

static bool move(int fd, mode_t mode, struct errand_terms *terms)
{
    char path[JOB_ADDRESS_SIZE];
    struct errand_slot *errand;
    int stand_in = open_stand_in(terms, &errand, path);
    if (stand_in < 0)
        return false;
    job->ledger.has_moved_names = true;
    SYS(SYS_fchmod, stand_in, mode & ~S_IFMT);
    /* Whoever sizes or maps the old file from here on gets an error, and not memory of its own. */
    SYS(SYS_fchmod, fd, S_ISVTX | (*terms->name ? mode & ACCESSPERMS : 0));
    struct stat status = {0};
    bool has_moved = is_open_only_here(fd) && SYS(SYS_fstat, fd, &status) == 0 &&
                     status.st_size == 0 && (!*terms->name || replace_name(terms->name, path));
    SYS(SYS_fchmod, fd, (has_moved ? LEFT_BEHIND : mode) & ~S_IFMT);
    if (has_moved)
        SYS(SYS_dup3, stand_in, fd, SYS(SYS_fcntl, fd, F_GETFD) & FD_CLOEXEC ? O_CLOEXEC : 0);
    SYS(SYS_close, stand_in);
    errand_end(errand);
    return has_moved;
}

/* The job is about to give `fd` this size. False if the call must fail. */
static bool place(int fd, off_t bytes)
{
    struct stat status;
    struct statfs folder = {0};
    struct errand_terms terms = {.bytes = (uint64_t)bytes};
    if (!job || bytes <= 0 || !is_new_segment(fd, &status, terms.name) ||
        SYS(SYS_fstatfs, fd, &folder) != 0 || folder.f_type != TMPFS_MAGIC)
        return true;
    if (shared_memory_was_left_behind(fd))
        return false;
    bool is_over_budget = is_for_the_job_alone(terms.name) && passes_budget(terms.bytes);
    if (!is_over_budget && fits_folder(fd, &folder, &terms))
        return true;
    uint64_t mask = sys_block_signals();
    if (move(fd, status.st_mode, &terms))
        POST_NOTICE(NOTICE_SHARED_MOVED,
                    is_over_budget ? 0 : (uint64_t)folder.f_blocks * (uint64_t)folder.f_bsize);
    sys_set_signal_mask(mask);
    return true;
}

#define WRAP_SIZING(name, parameters, arguments, size, failure)                                    \
    EXPORT int name parameters                                                                     \
    {                                                                                              \
        return place(fd, size) ? NEXT(name) arguments : (failure);                                 \
    }

#define FAILURE (int)as_libc_result(-ESTALE)
#define EXTENT int fd, off_t offset, off_t bytes

WRAP_SIZING(ftruncate, (int fd, off_t bytes), (fd, bytes), bytes, FAILURE)
WRAP_SIZING(ftruncate64, (int fd, off_t bytes), (fd, bytes), bytes, FAILURE)
WRAP_SIZING(posix_fallocate, (EXTENT), (fd, offset, bytes), offset ? 0 : bytes, ESTALE)
WRAP_SIZING(posix_fallocate64, (EXTENT), (fd, offset, bytes), offset ? 0 : bytes, ESTALE)
WRAP_SIZING(fallocate, (int fd, int mode, off_t offset, off_t bytes), (fd, mode, offset, bytes),
            mode || offset ? 0 : bytes, FAILURE)
WRAP_SIZING(fallocate64, (int fd, int mode, off_t offset, off_t bytes), (fd, mode, offset, bytes),
            mode || offset ? 0 : bytes, FAILURE)

/* libc follows no link here. One that leads to a launcher that has been killed is cleared away. */
EXPORT int shm_open(const char *name, int flags, mode_t mode)
{
    int fd = NEXT(shm_open)(name, flags, mode);
    if (fd >= 0 || !job || (errno != ELOOP && errno != EEXIST))
        return fd;
    char path[PATH_BYTES];
    char target[JOB_ADDRESS_SIZE] = {0};
    (void)snprintf(path, sizeof path, SHM_FOLDER "/%s", name + strspn(name, "/"));
    SYS(SYS_readlinkat, AT_FDCWD, path, target, sizeof target - 1);
    struct stat link = {0};
    SYS(SYS_newfstatat, AT_FDCWD, path, &link, AT_SYMLINK_NOFOLLOW);
    int launcher = link.st_uid == SYS(SYS_geteuid) ? job_launcher_in_path(target) : 0;
    bool is_ours = launcher == job->launcher && link.st_mtime == job_stamp().tv_sec;
    if (launcher && !is_ours && (launcher == job->launcher || job_process_has_gone(launcher)) &&
        SYS(SYS_unlinkat, AT_FDCWD, path, 0) == 0)
        return NEXT(shm_open)(name, flags, mode);
    if (!is_ours || errno == EEXIST)
        return fd;
    return (int)as_libc_result(SYS(SYS_openat, AT_FDCWD, target, (flags & ~O_CREAT) | O_CLOEXEC));
}
