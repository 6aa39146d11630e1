#include "tools/top/jobs.h"

#include "base/sys.h"
#include "setup/machine/files.h"
#include "setup/text/say.h"
#include "tools/status/status_file.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define OTHER_VERSION                                                                              \
    "job %d runs under another version of Overspill, which this one cannot watch; use that "       \
    "version's 'overspill top', if it has one"

uint64_t field_number(const json_t *object, const char *key)
{
    json_int_t value = json_integer_value(json_object_get(object, key));
    return value < 0 ? 0 : (uint64_t)value;
}

double field_real(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

struct text field_text(const json_t *object, const char *key)
{
    struct text text = {0};
    const char *value = json_string_value(json_object_get(object, key));
    text_add(&text, "%s", value ? value : "");
    text_make_printable(&text);
    return text;
}

static void add_job(struct jobs *jobs, int pid)
{
    json_t *status = NULL;
    enum status_finding finding = status_file_read(pid, &status);
    if (finding == STATUS_OTHER_VERSION)
        text_add(&jobs->problem, "%s" OTHER_VERSION, *jobs->problem.chars ? "; " : "", pid);
    if (finding != STATUS_FOUND)
        return;
    /* The clock counts whole seconds, and a status lasts for one. */
    uint64_t stale = sub_sat((uint64_t)time(NULL), field_number(status, "updated") + 2);
    json_t *job_status =
        json_pack("{s:i, s:I}", "pid", pid, "stale_seconds", (json_int_t)(stale ? stale + 2 : 0));
    json_object_del(status, "updated");
    json_object_update_missing(job_status, status);
    json_array_append_new(jobs->statuses, job_status);
    json_decref(status);
}

struct jobs jobs_read(int launcher)
{
    struct jobs jobs = {.statuses = json_array()};
    if (launcher) {
        add_job(&jobs, launcher);
        return jobs;
    }
    DIR *processes = opendir("/proc");
    if (!processes)
        fail("cannot read /proc; Overspill needs it to be mounted");
    for (struct dirent *entry; (entry = readdir(processes));) {
        struct stat owner;
        int pid = (int)procfs_number(entry->d_name);
        if (pid && fstatat(dirfd(processes), entry->d_name, &owner, 0) == 0 &&
            owner.st_uid == geteuid())
            add_job(&jobs, pid);
    }
    closedir(processes);
    return jobs;
}

int jobs_find_launcher(int pid)
{
    if (!*process_file_text(pid, "status"))
        fail("there is no process %d", pid);
    for (int each = pid; each; each = procfs_parent(process_file_text(each, "status"))) {
        json_t *status = NULL;
        enum status_finding finding = status_file_read(each, &status);
        json_decref(status);
        if (finding == STATUS_OTHER_VERSION)
            fail(OTHER_VERSION, each);
        if (finding == STATUS_FORBIDDEN && each == pid)
            fail("process %d is another user's, or otherwise closed to you", pid);
        if (finding == STATUS_FOUND || finding == STATUS_NOT_READY)
            return each;
    }
    fail("process %d is not part of a job of 'overspill run'", pid);
}
