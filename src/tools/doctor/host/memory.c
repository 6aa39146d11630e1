#include "tools/doctor/host/memory.h"

#include "base/sys.h"
#include "setup/text/size.h"
#include "setup/text/text.h"
#include "tools/doctor/checks.h"

/* A framework's code and CUDA context take about this much, and cannot be spilled. */
#define MIN_USEFUL_RAM GIB

/* A few workers' batches of images. */
#define MIN_USEFUL_SHARED (512 * MIB)

void check_ram(struct machine_memory memory, const struct machine_limits *limits)
{
    if (memory.total == 0) {
        check_result(VERDICT_FAILURE, "ram", "cannot read /proc/meminfo");
        check_fix("mount /proc");
        return;
    }
    bool confined = memory.total < limits->physical_ram;
    bool scarce = memory.available < MIN_USEFUL_RAM;
    struct text whose = {0};
    if (confined)
        text_add(&whose, ", the container's or job's limit; the machine has %s",
                 SIZE_TEXT(limits->physical_ram));
    check_result(scarce ? VERDICT_WARNING : VERDICT_OK, "ram", "%s available of %s%s",
                 SIZE_TEXT(memory.available), SIZE_TEXT(memory.total), whose.chars);
    if (scarce)
        check_fix("%s: a framework needs about %s that cannot be spilled",
                  confined ? "raise the limit (docker run --memory, sbatch --mem, or the pod's "
                             "limits.memory)"
                           : "stop other programs",
                  SIZE_TEXT(MIN_USEFUL_RAM));
}

void check_shared_memory(const struct machine_limits *limits)
{
    if (limits->shared_total == 0) {
        check_result(VERDICT_WARNING, "shm",
                     "there is no /dev/shm, so data-loading workers will fail");
        check_fix("mount a tmpfs there, or use num_workers=0");
        return;
    }
    bool scarce = limits->shared_free < MIN_USEFUL_SHARED;
    check_result(scarce ? VERDICT_WARNING : VERDICT_OK, "shm", "/dev/shm has %s free of %s%s",
                 SIZE_TEXT(limits->shared_free), SIZE_TEXT(limits->shared_total),
                 scarce ? "; data-loading workers and NCCL die of a bus error when it fills" : "");
    if (scarce && limits->shared_total < 2 * MIN_USEFUL_SHARED)
        check_fix("docker run --shm-size=8g or --ipc=host; in Kubernetes, mount an emptyDir "
                  "with medium: Memory there; or use num_workers=0. Under 'overspill run', loader "
                  "workers need none of these");
    else if (scarce)
        check_fix("remove what dead jobs have left in /dev/shm, or use num_workers=0");
}
