#include "tools/doctor/host/disk.h"

#include "base/sys.h"
#include "setup/text/size.h"
#include "tools/doctor/checks.h"
#include "tools/doctor/child.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK_NAME "spill-dir"
#define CHOOSE_ANOTHER "set OVERSPILL_SPILL_DIR (or run's --spill-dir) to a folder on a local SSD"

#define MIN_USEFUL_SPACE (4 * GIB)
#define MIN_USEFUL_SPEED (200 * MIB) /* about the most that a spinning disk does */

static const char *named_folder(void)
{
    const char *named = getenv("OVERSPILL_SPILL_DIR");
    return named && *named ? named : NULL;
}

static void survey(void *data)
{
    struct disk *disk = data;
    const char *named = named_folder();
    const char *problem = named                        ? spill_dir_check(named, &disk->dir)
                          : spill_dir_find(&disk->dir) ? NULL
                                                       : "none is writable and on a local disk";
    if (!problem) {
        (void)signal(SIGXFSZ, SIG_IGN); /* ulimit -f is to be an error, not a death */
        disk->mount = mount_holding("", disk->dir.path);
        problem = disk_speed_measure(disk->dir.path, disk->dir.free_bytes, &disk->speed);
    }
    (void)snprintf(disk->problem, sizeof disk->problem, "%s", problem ? problem : "");
}

void disk_judge(const struct disk *disk)
{
    const char *flaw = disk->dir.is_remote                       ? "; it is a network file system"
                       : disk->dir.free_bytes < MIN_USEFUL_SPACE ? "; little can be spilled"
                       : min_u64(disk->speed.write, disk->speed.read) < MIN_USEFUL_SPEED
                           ? "; a job that spills will be slow"
                           : "";
    check_result(*flaw ? VERDICT_WARNING : VERDICT_OK, CHECK_NAME,
                 "%s (%s%s) has %s free; writes %s/s, reads %s/s%s", disk->dir.path,
                 *disk->mount.type ? disk->mount.type : "unknown type",
                 disk->speed.direct ? "" : ", no direct I/O", SIZE_TEXT(disk->dir.free_bytes),
                 SIZE_TEXT(disk->speed.write), SIZE_TEXT(disk->speed.read), flaw);
    if (*flaw)
        check_fix(CHOOSE_ANOTHER " with room to spare");
}

bool check_disk(struct disk *disk)
{
    struct child child;
    *disk = (struct disk){0};
    child_call(&child, survey, disk, sizeof *disk);
    if (child_succeeded(&child) && !*disk->problem) {
        disk_judge(disk);
        return true;
    }
    const char *folder = named_folder() ? named_folder() : disk->dir.path;
    check_result(VERDICT_FAILURE, CHECK_NAME, "cannot spill to %s: %s%s",
                 *folder ? folder : "any of the usual folders", *disk->problem ? "" : "the test ",
                 *disk->problem ? disk->problem : child_ending(&child).chars);
    check_fix(CHOOSE_ANOTHER "; check your quota and ulimit -f");
    return false;
}
