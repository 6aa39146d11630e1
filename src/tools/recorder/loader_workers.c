#include "tools/recorder/loader_workers.h"

#include "job/tuning.h"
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

enum { DISK_BLOCK_BYTES = 512, MAX_SHM_FILES = 1 << 14 };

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
    const struct account *account = account_of(process);
    if (!account || !account->anonymous) /* it has not been scanned yet, or has ended */
        return;
    /* What it has spilled is no longer shared either, but is no copy. */
    uint64_t had = min_u64(process->inherited, account->anonymous);
    process->copied = sub_sat(had, account->shared_dirty);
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

void loader_workers_measure(void)
{
    static struct duty_cycle cycle;
    measure_workers();
    if (!duty_is_due(&cycle, SHM_SCAN_DUTY, sys_now()))
        return;
    uint64_t before = processor_time();
    measure_shm();
    duty_note_run(&cycle, SHM_SCAN_DUTY, processor_time() - before, sys_now());
}

uint64_t loader_workers_shm_bytes(void)
{
    return shm_bytes;
}
