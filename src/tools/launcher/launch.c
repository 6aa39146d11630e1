#include "tools/launcher/launch.h"

#include "runtime/pager/backend/backend.h"
#include "setup/messages.h"
#include "setup/settings.h"
#include "setup/text/say.h"
#include "tools/launcher/environment.h"
#include "tools/launcher/program.h"
#include "tools/launcher/recording.h"
#include "tools/launcher/remote_launchers.h"
#include "tools/launcher/supervise.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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

static void choose_test_settings(struct job_settings *settings)
{
    const char *rate = getenv("OVERSPILL_TEST_DISK_RATE");
    const char *trace = getenv("OVERSPILL_TEST_TRACE");
    settings->disk_rate = rate ? strtoull(rate, NULL, 10) : 0;
    (void)snprintf(settings->trace, sizeof settings->trace, "%s", trace ? trace : "");
}

int launch(const struct run_options *options)
{
    remote_launchers_refuse(options->command);
    struct job_settings settings;
    const char *problem = settings_choose(options, &settings);
    if (problem)
        fail("%s", problem);
    settings.faults = choose_faults();
    settings.recording = options->record && !options->is_probe;
    choose_test_settings(&settings);
    const char *program = program_find(options->command);

    char address[JOB_ADDRESS_SIZE];
    int error = job_create(&settings, address);
    if (error)
        fail("cannot create the job's shared state: %s", strerror(-error));
    environment_prepare(address);
    messages_set_quiet(options->quiet);
    recording_begin(options->record, options->command);
    return supervise(program, options);
}
