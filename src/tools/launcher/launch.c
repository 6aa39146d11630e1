#include "tools/launcher/launch.h"

#include "base/userfaultfd.h"
#include "job/job.h"
#include "setup/location.h"
#include "setup/messages.h"
#include "setup/settings.h"
#include "setup/text/say.h"
#include "tools/launcher/following.h"
#include "tools/launcher/pool/outer_job.h"
#include "tools/launcher/preflight.h"
#include "tools/launcher/recording.h"
#include "tools/launcher/status.h"
#include "tools/launcher/supervise.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The folder of our own files, in a form that can stand in a list of paths. */
static void name_support_folder(char folder[PATH_MAX])
{
    static struct descriptor kept;
    (void)snprintf(folder, PATH_MAX, "%s", support_folder());
    /* LD_PRELOAD has no way to quote these. */
    if (strpbrk(folder, " :$") && descriptor_adopt(&kept, open(folder, O_PATH | O_CLOEXEC)) == 0)
        (void)snprintf(folder, PATH_MAX, "/proc/%d/fd/%d", getpid(), (int)kept.number);
}

static void prepend(const char *variable, const char *item)
{
    const char *rest = getenv(variable);
    char *list = NULL;
    if (asprintf(&list, "%s%s%s", item, rest && *rest ? ":" : "", rest ? rest : "") < 0 ||
        setenv(variable, list, 1) != 0)
        fail("cannot set %s: %s", variable, strerror(errno));
    free(list);
}

/* Sets the variables that load Overspill into the job's processes. */
static void prepare_environment(const char *job_address)
{
    char folder[PATH_MAX];
    char library[PATH_MAX + 32];
    name_support_folder(folder);
    (void)snprintf(library, sizeof library, "%s/liboverspill.so", folder);
    if (access(library, R_OK) != 0)
        fail("the installation is incomplete: '%s': %s", library, strerror(errno));
    /* First, so that an allocator that the job preloads gets the small blocks from us. */
    prepend("LD_PRELOAD", library);
    (void)snprintf(library, sizeof library, "%s/python/boot", folder);
    prepend("PYTHONPATH", library);
    setenv(JOB_VARIABLE, job_address, 1);
    /* Paging cannot follow a ring that the kernel polls, as libuv 1.45 to 1.48 have it do. */
    setenv("UV_USE_IO_URING", "0", 0);
    /*
     * A library's own pool hides its frees, so dead data is written and read back. Without --ram
     * the job may well fit, or not be paged, and then the pool is of use.
     */
    if (job->settings.ram_given) {
        setenv("ARROW_DEFAULT_MEMORY_POOL", "system", 0);
        setenv("TF_ONEDNN_USE_SYSTEM_ALLOCATOR", "1", 0);
    }
    /* It would refuse to start behind any preloaded library. The user's own options come later. */
    prepend("ASAN_OPTIONS", "verify_asan_link_order=0");
    unsetenv("OVERSPILL_RECORD"); /* a run inside the job must not take the same file */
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

static _Noreturn void run_plain(const char *program, const struct run_options *options)
{
    static const char cause[] = "'ulimit -f' allows no file that is large enough for Overspill";
    if (options->record)
        fail("%s", cause);
    say("%s, so the job runs without it", cause);
    execvp(program, options->command);
    fail_with(EXIT_CANNOT_RUN, "cannot run '%s': %s", options->command[0], strerror(errno));
}

int launch(const struct run_options *options)
{
    remote_launchers_refuse(options->command);
    struct job_settings settings;
    const char *problem = settings_choose(options, &settings);
    if (problem)
        fail("%s", problem);
    settings.faults = choose_faults();
    settings.recording = options->record && !options->watch;
    const char *trace = getenv("OVERSPILL_TEST_TRACE");
    (void)snprintf(settings.trace, sizeof settings.trace, "%s", trace ? trace : "");
    const char *program = program_find(options->command);

    char address[JOB_ADDRESS_SIZE];
    outer_job_join(&settings);
    status_begin(); /* first, or top would take the job for an earlier release's */
    int error = job_create(&settings, address);
    if (error == -EFBIG)
        run_plain(program, options);
    if (error)
        fail("cannot create the job's shared state: %s", strerror(-error));
    following_begin();
    prepare_environment(address);
    messages_set_quiet(options->quiet);
    recording_begin(options->record, options->command);
    return supervise(program, options);
}
