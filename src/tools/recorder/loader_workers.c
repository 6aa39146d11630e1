#include "tools/recorder/loader_workers.h"

#include "base/procfs.h"
#include "tools/recorder/state.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

#define SHM "/dev/shm"
#define MIN_SHM_BYTES (8 * MIB)
#define MIN_INTERVAL (200 * MILLISECOND)
#define MAX_SAVED (20 * SECOND)

/* Measuring gets one part in this many of the time. */
enum { DUTY = 100, DISK_BLOCK_BYTES = 512, MAX_SHM_FILES = 1 << 14 };

static uint64_t shm_at_start, shm_bytes;

static uint64_t shm_in_use(void)
{
    struct statvfs status = {0};
    statvfs(SHM, &status);
    recorder.totals.shm_size = (uint64_t)status.f_blocks * status.f_frsize;
    return (uint64_t)(status.f_blocks - status.f_bfree) * status.f_frsize;
}

void loader_workers_begin(void)
{
    shm_at_start = shm_in_use();
}

/* What it had from its parent, less what it still shares. */
static void measure_copies(struct process *process)
{
    char path[48];
    char text[2048];
    (void)snprintf(path, sizeof path, "/proc/%d/smaps_rollup", process->pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : read(fd, text, sizeof text - 1);
    if (fd >= 0)
        close(fd);
    if (length <= 0)
        return;
    text[length] = '\0';
    /* What it has spilled is no longer shared either, but is no copy. */
    uint64_t had = min_u64(process->inherited, procfs_bytes(text, "Anonymous:"));
    process->copied = sub_sat(had, procfs_bytes(text, "Shared_Dirty:"));
}

static struct shm_file {
    ino_t inode;
    uint64_t bytes;
} files[MAX_SHM_FILES];

/* PyTorch's batches have no names and are not mapped while they wait; only descriptors hold them.
 */
static size_t list_files_in_shm(int pid, size_t count)
{
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/%d/fd", pid);
    DIR *folder = opendir(path);
    for (struct dirent *entry; folder && count < MAX_SHM_FILES && (entry = readdir(folder));) {
        char target[sizeof SHM];
        struct stat file;
        if (readlinkat(dirfd(folder), entry->d_name, target, sizeof target) == sizeof target &&
            memcmp(target, SHM "/", sizeof target) == 0 &&
            fstatat(dirfd(folder), entry->d_name, &file, 0) == 0)
            files[count++] =
                (struct shm_file){file.st_ino, (uint64_t)file.st_blocks * DISK_BLOCK_BYTES};
    }
    if (folder)
        closedir(folder);
    return count;
}

static int by_inode(const void *left, const void *right)
{
    ino_t a = ((const struct shm_file *)left)->inode;
    ino_t b = ((const struct shm_file *)right)->inode;
    return (a > b) - (a < b);
}

static void measure_shm(void)
{
    size_t count = 0;
    uint64_t in_use = shm_in_use();
    shm_at_start = min_u64(shm_at_start, in_use);
    if (in_use >= shm_at_start + MIN_SHM_BYTES)
        EACH_PROCESS (process)
            count = list_files_in_shm(process->pid, count);
    qsort(files, count, sizeof *files, by_inode);
    shm_bytes = 0;
    for (size_t i = 0; i < count; i++)
        shm_bytes += i == 0 || files[i].inode != files[i - 1].inode ? files[i].bytes : 0;
}

static void measure_workers(void)
{
    uint64_t workers = 0;
    uint64_t copied = 0;
    EACH_PROCESS (process) {
        /* A child that trains has its reasons to write to what it has inherited. */
        if (!process->inherited || process->backward_passes)
            continue;
        measure_copies(process);
        workers++;
        copied += process->copied;
    }
    if (copied > recorder.totals.copied_by_workers) {
        recorder.totals.copied_by_workers = copied;
        recorder.totals.workers = workers;
    }
}

static uint64_t processor_time(void)
{
    struct timespec time = {0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

struct rota {
    uint64_t measured_at, paid_until;
};

/* Time in which there was little to measure is saved up, since workers may live only briefly. */
static void now_and_then(void (*measure)(void), struct rota *rota)
{
    uint64_t now = sys_now();
    if (now < max_u64(rota->paid_until, rota->measured_at + MIN_INTERVAL))
        return;
    uint64_t before = processor_time();
    measure();
    rota->measured_at = now;
    rota->paid_until =
        max_u64(rota->paid_until, sub_sat(now, MAX_SAVED)) + DUTY * (processor_time() - before);
}

void loader_workers_measure(void)
{
    static struct rota workers, shm;
    now_and_then(measure_workers, &workers);
    now_and_then(measure_shm, &shm);
}

uint64_t loader_workers_shm_bytes(void)
{
    return shm_bytes;
}
