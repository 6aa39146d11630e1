#include "job/job.h"

#include "base/sys.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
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

int job_create(const struct job_settings *settings, char address[JOB_ADDRESS_SIZE])
{
    static struct descriptor file;
    uint64_t token = sys_random();
    char name[JOB_ADDRESS_SIZE];
    (void)snprintf(name, sizeof name, JOB_FILE_NAME, token);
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
    job->settings = *settings;
    (void)snprintf(address, JOB_ADDRESS_SIZE, "%" PRIx64 ":/proc/%d/fd/%d", token, job->launcher,
                   (int)file.number);
    return 0;
}

int job_attach(const char *address)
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
    result = map_shared(fd);
    SYS(SYS_close, fd);
    if (result < 0)
        return (int)result;
    job = (struct job *)result;
    has_attached = true;
    return 0;
}
