/* The spill folder: its file system, space and measured speed. */
#pragma once

#include "setup/machine/disk_speed.h"
#include "setup/machine/mounts.h"
#include "setup/machine/spill_dir.h"

struct disk {
    struct spill_dir dir;
    struct mount mount;
    struct disk_speed speed;
    char problem[128];
};

/* Takes the folder that `overspill run` would. False if nothing can be spilled. */
bool check_disk(struct disk *disk);

/* The verdict on a folder that has been measured. */
void disk_judge(const struct disk *disk);
