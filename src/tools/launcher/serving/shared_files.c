#include "tools/launcher/serving/shared_files.h"

#include "base/lock.h"
#include "base/rate.h"
#include "base/spill_file.h"
#include "base/sys.h"
#include "job/job.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/resource.h>
#include <unistd.h>

#define REVIEW_INTERVAL (20 * MILLISECOND)

struct shared_file {
    SLIST_ENTRY(shared_file) link;
    int fd;
    uint64_t bytes;
    char path[sizeof SHM_FOLDER + NAME_MAX + 1]; /* empty once it leads here no more */
};

static SLIST_HEAD(, shared_file) files;
static struct lock lock = {.rank = RANK_LAUNCHER};

static int create(uint64_t bytes)
{
    /* The job has been started, so it does not inherit this. */
    struct rlimit descriptors;
    if (getrlimit(RLIMIT_NOFILE, &descriptors) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){descriptors.rlim_max, descriptors.rlim_max});
    if (budget_sum(&job->ledger, NULL).disk > job->settings.disk)
        return -EDQUOT;
    if (bytes > sys_soft_limit(RLIMIT_FSIZE))
        return -EFBIG;
    int fd = spill_file_open_unnamed(job->settings.spill_dir);
    /* A page for which the disk has no room would be a bus error again. */
    int error = fd < 0 ? 0 : posix_fallocate(fd, 0, (off_t)bytes);
    if (error)
        close(fd);
    return error ? -error : fd;
}

void shared_files_serve(struct errand_slot *errand)
{
    struct errand_terms terms = errand->terms;
    struct shared_file *file = calloc(1, sizeof *file);
    job->ledger.shared_files += terms.bytes;
    int fd = file ? create(terms.bytes) : -ENOMEM;
    errand_answer(errand, fd);
    if (fd < 0) {
        job->ledger.shared_files -= terms.bytes;
        free(file);
        return;
    }
    *file = (struct shared_file){.fd = fd, .bytes = terms.bytes};
    if (*terms.name)
        (void)snprintf(file->path, sizeof file->path, SHM_FOLDER "/%.*s", NAME_MAX, terms.name);
    stats_peak(PEAK_SHARED_FILES, job->ledger.shared_files);
    lock_acquire(&lock);
    SLIST_INSERT_HEAD(&files, file, link);
    lock_release(&lock);
    job->errands.bell++;
    sys_wake_shared(&job->errands.bell);
}

static bool has_name(struct shared_file *file)
{
    char ours[JOB_ADDRESS_SIZE];
    char target[JOB_ADDRESS_SIZE] = {0};
    job_descriptor_path(file->fd, ours);
    if (*file->path &&
        (readlink(file->path, target, sizeof target - 1) < 0 || strcmp(target, ours) != 0))
        *file->path = '\0';
    return *file->path;
}

/* The kernel grants a lease only on a file that nobody else has open or mapped. */
static bool is_in_use(struct shared_file *file)
{
    return has_name(file) || (fcntl(file->fd, F_SETLEASE, F_WRLCK) != 0 && errno == EAGAIN);
}

uint64_t shared_files_review(void)
{
    static struct duty_cycle reviews;
    const struct duty_rule duty = {20, REVIEW_INTERVAL, 0};
    uint64_t now = sys_now();
    if (!duty_is_due(&reviews, duty, now))
        return REVIEW_INTERVAL;
    lock_acquire(&lock);
    for (struct shared_file **link = &SLIST_FIRST(&files), *file; (file = *link);) {
        if (is_in_use(file)) {
            link = &SLIST_NEXT(file, link);
            continue;
        }
        *link = SLIST_NEXT(file, link);
        close(file->fd);
        job->ledger.shared_files -= file->bytes;
        free(file);
    }
    bool has_any = !SLIST_EMPTY(&files);
    lock_release(&lock);
    duty_note_run(&reviews, duty, has_any ? min_u64(sys_now() - now, MILLISECOND * 10) : 0,
                  sys_now());
    return has_any ? REVIEW_INTERVAL : 60 * SECOND;
}

void shared_files_end(void)
{
    struct shared_file *file;
    lock_acquire(&lock);
    SLIST_FOREACH (file, &files, link) {
        if (has_name(file))
            unlink(file->path);
    }
    lock_release(&lock);
}
