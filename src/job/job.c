#include "job/job.h"

#include "base/sys.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

struct job *job;
static bool has_attached;

bool job_is_interposed(void)
{
    return has_attached;
}

static long map_shared(long fd)
{
    return SYS(SYS_mmap, 0, sizeof *job, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
}

static uint64_t own_pid_namespace(void)
{
    struct stat status = {0};
    SYS(SYS_newfstatat, AT_FDCWD, "/proc/self/ns/pid", &status, 0);
    return status.st_ino;
}

static uint64_t proc_device(void)
{
    struct stat status = {0};
    SYS(SYS_newfstatat, AT_FDCWD, "/proc", &status, 0);
    return status.st_dev;
}

static atomic_bool shares_pids;

int job_own_pid(void)
{
    uint64_t own = own_pid_namespace();
    shares_pids = own == job->pid_namespace || (!own && SYS(SYS_getppid) != 0);
    char link[16] = {0};
    if (!shares_pids && proc_device() == job->proc_device)
        SYS(SYS_readlinkat, AT_FDCWD, "/proc/self", link, sizeof link - 1);
    return (int)(shares_pids ? (uint64_t)SYS(SYS_getpid) : procfs_number(link));
}

bool job_process_has_gone(int pid)
{
    return shares_pids && SYS(SYS_kill, pid, 0) == -ESRCH;
}

void job_descriptor_path(int fd, char path[JOB_ADDRESS_SIZE])
{
    (void)snprintf(path, JOB_ADDRESS_SIZE, "/proc/%d/fd/%d", job->launcher, fd);
}

int job_launcher_in_path(const char *path)
{
    static const char start[] = "/proc/";
    bool has_form = strncmp(path, start, strlen(start)) == 0 && strstr(path, "/fd/");
    return has_form ? (int)procfs_number(path + strlen(start)) : 0;
}

int job_create(const struct job_settings *settings, char address[JOB_ADDRESS_SIZE])
{
    static struct descriptor file;
    uint64_t token = sys_random();
    char name[JOB_ADDRESS_SIZE];
    (void)snprintf(name, sizeof name, JOB_FILE_NAME, token);
    if (sys_soft_limit(RLIMIT_FSIZE) < sizeof *job) /* the kernel would answer with SIGXFSZ */
        return -EFBIG;
    long result = descriptor_adopt(&file, SYS(SYS_memfd_create, name, MFD_CLOEXEC));
    if (result == 0)
        result = DESCRIPTOR_CALL(&file, SYS_fchmod, S_IRUSR | S_IWUSR);
    if (result == 0)
        result = DESCRIPTOR_CALL(&file, SYS_ftruncate, sizeof *job);
    if (result == 0)
        result = map_shared(file.number);
    if (result < 0)
        return (int)result;
    job = (struct job *)result;
    job->token = token;
    job->launcher = (int)SYS(SYS_getpid);
    job->pid_namespace = own_pid_namespace();
    job->proc_device = proc_device();
    job->settings = *settings;
    job->settings.most_ram = max_u64(settings->most_ram, settings->ram);
    job->ledger.ram = settings->ram;
    (void)snprintf(address, JOB_ADDRESS_SIZE, "%" PRIx64 ":/proc/%d/fd/%d", token, job->launcher,
                   (int)file.number);
    return 0;
}

int job_open(const char *address, struct job **opened)
{
    char *path = NULL;
    uint64_t token = strtoull(address, &path, 16);
    if (*path++ != ':')
        return -EINVAL;

    /* Look before opening: once the launcher is gone, the path may lead anywhere. */
    char name[JOB_ADDRESS_SIZE];
    char target[2 * JOB_ADDRESS_SIZE] = {0};
    (void)snprintf(name, sizeof name, JOB_FILE_NAME, token);
    long result = SYS(SYS_readlinkat, AT_FDCWD, path, target, sizeof target - 1);
    if (result < 0)
        return (int)result;
    if (!strstr(target, name))
        return -ENOENT;

    long fd = SYS(SYS_openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return (int)fd;
    struct stat status = {0};
    SYS(SYS_fstat, fd, &status);
    result = status.st_size == sizeof *job ? map_shared(fd) : -EPROTO; /* of another version */
    SYS(SYS_close, fd);
    if (result < 0)
        return (int)result;
    *opened = (struct job *)result;
    return 0;
}

int job_attach(const char *address)
{
    int error = job_open(address, &job);
    has_attached = !error;
    return error;
}
