/* overspill run */
#include "base/sys.h"
#include "cli/commands.h"
#include "cli/launch/environment.h"
#include "cli/launch/messages.h"
#include "cli/launch/options.h"
#include "cli/launch/program.h"
#include "cli/launch/supervise.h"
#include "cli/machine/memory.h"
#include "cli/machine/spill_dir.h"
#include "cli/say.h"
#include "host/faults/backend.h"

#include <stdlib.h>
#include <string.h>

#define LEAST_RAM_BYTES (32 * MIB)
#define LEAST_GPU_BYTES (2 * MIB)

static void choose_ram(const struct run_options *options, struct job_settings *settings)
{
    struct machine_memory memory = machine_memory("");
    if (memory.total == 0)
        fail("cannot read /proc/meminfo; Overspill needs /proc to be mounted");
    settings->ram_given = options->ram.given;
    if (!options->ram.given) {
        uint64_t margin = clamp_u64(memory.available / 16, 32 * MIB, 4 * GIB);
        settings->ram = max_u64(minus(memory.available, margin), LEAST_RAM_BYTES);
        return;
    }
    settings->ram = size_bytes(options->ram, memory.total);
    if (settings->ram < LEAST_RAM_BYTES)
        fail("--ram is %s, and the least is %s; sizes need a unit, as in 4G",
             SIZE_TEXT(settings->ram), SIZE_TEXT(LEAST_RAM_BYTES));
    if (settings->ram > memory.total && !options->quiet)
        say("--ram is %s, but only %s exist here; the job could be killed before it spills",
            SIZE_TEXT(settings->ram), SIZE_TEXT(memory.total));
}

static void choose_gpu(const struct run_options *options, struct job_settings *settings)
{
    settings->gpu_given = options->gpu.given;
    settings->gpu = options->gpu.bytes;
    settings->gpu_fraction = options->gpu.fraction;
    if (settings->gpu_given && settings->gpu_fraction == 0 && settings->gpu < LEAST_GPU_BYTES)
        fail("--gpu is %s, and the least is %s; it is a size, as in 2G, and not a device number",
             SIZE_TEXT(settings->gpu), SIZE_TEXT(LEAST_GPU_BYTES));
    settings->overflow_given = options->overflow.given;
    settings->overflow = options->overflow.given ? size_bytes(options->overflow, settings->ram)
                                                 : settings->ram / 4 * 3;
}

static void choose_disk(const struct run_options *options, struct job_settings *settings)
{
    struct spill_dir dir = {0};
    if (options->spill_dir) {
        const char *problem = spill_dir_check(options->spill_dir, &dir);
        if (problem)
            fail("cannot use '%s' as the spill folder: %s", options->spill_dir, problem);
    } else if (!spill_dir_find(&dir)) {
        say("found no writable folder on a local disk, so nothing can be spilled; "
            "name one with --spill-dir");
    }
    memcpy(settings->spill_dir, dir.path, sizeof dir.path);
    uint64_t for_checkpoints = max_u64(dir.free_bytes / 10, min_u64(dir.free_bytes / 2, 10 * GIB));
    settings->disk_given = options->disk.given;
    settings->disk = options->disk.given ? size_bytes(options->disk, dir.free_bytes)
                                         : dir.free_bytes - for_checkpoints;
}

static enum fault_choice choose_faults(void)
{
    const char *name = getenv("OVERSPILL_FAULTS");
    if (!name || !*name)
        return FAULTS_PROBE;
    if (strcmp(name, "signal") == 0)
        return FAULTS_SIGNAL;
    if (strcmp(name, "userfaultfd") != 0)
        fail("OVERSPILL_FAULTS is '%s'; expected 'userfaultfd' or 'signal'", name);
    int error = userfaultfd_probe();
    if (error)
        fail("OVERSPILL_FAULTS asks for userfaultfd, which is not available here (%s); it needs "
             "Linux 6.8, and root or access to /dev/userfaultfd",
             strerror(-error));
    return FAULTS_USERFAULTFD;
}

int command_run(int argc, char **argv)
{
    struct run_options options = run_options_parse(argc, argv);
    struct job_settings settings = {.keep_going = options.keep_going, .faults = choose_faults()};
    choose_ram(&options, &settings);
    choose_gpu(&options, &settings);
    choose_disk(&options, &settings);
    const char *program = program_find(options.command);

    char address[JOB_ADDRESS_SIZE];
    int error = job_create(&settings, address);
    if (error)
        fail("cannot create the job's shared state: %s", strerror(-error));
    environment_prepare(address);
    messages_set_quiet(options.quiet);
    return supervise(program, options.command);
}
