/* overspill doctor */
#include "base/sys.h"
#include "setup/text/say.h"
#include "tools/cli/commands/commands.h"
#include "tools/doctor/checks.h"
#include "tools/doctor/frameworks/python.h"
#include "tools/doctor/gpu/cards.h"
#include "tools/doctor/gpu/overflow.h"
#include "tools/doctor/gpu/pinning.h"
#include "tools/doctor/host/disk.h"
#include "tools/doctor/host/memory.h"
#include "tools/doctor/host/paging.h"
#include "tools/doctor/self_test.h"

#include <stdlib.h>
#include <string.h>

struct doctor_options {
    const char *python;
    bool json;
};

/* The self-tests' jobs, which are this command again (see doctor/self_test.h). */
static const struct {
    const char *name;
    void (*job)(void);
} self_tests[] = {{PAGING_SELF_TEST, paging_job}, {OVERFLOW_SELF_TEST, overflow_job}};

/* A check is a function in doctor/ that calls check_result(). They run in this order. */
static void run_checks(const struct python *python)
{
    static struct gpus gpus;
    static struct disk disk;
    struct machine_limits limits = machine_limits("");
    struct machine_memory memory = machine_memory("");
    check_cards(&gpus, limits.has_nvidia_card);
    check_ram(memory, &limits);
    check_shared_memory(&limits);
    check_pinning(&limits, pinning_measure(&gpus, memory.available));
    if (check_disk(&disk))
        check_paging(disk.dir.path);
    if (gpus.count)
        check_overflow(&gpus);
    check_python(python, &gpus);
}

static int doctor(const void *given)
{
    const struct doctor_options *options = given;
    const char *wanted = getenv(SELF_TEST_VARIABLE);
    for (size_t i = 0; wanted && i < COUNT_OF(self_tests); i++)
        if (strcmp(wanted, self_tests[i].name) == 0)
            return self_test_perform(self_tests[i].job);

    static struct python python;
    python_find(&python, options->python);
    checks_start(!options->json);
    run_checks(&python);
    checks_finish();
    finish_output("the findings");
    return checks_count(VERDICT_FAILURE) > 0;
}

#define FIELD(name) offsetof(struct doctor_options, name)

static const struct command_option option_table[] = {
    {"--python", OPTION_FILE, FIELD(python), .placeholder = "EXE",
     .help = "the Python whose frameworks to check (default: the one on PATH)"},
    {"--json", OPTION_SWITCH, FIELD(json), .help = "print one JSON object"},
    {0},
};

static const struct command_example examples[] = {
    {"Check this machine", "overspill doctor"},
    {"Check the frameworks of a virtualenv too", "overspill doctor --python .venv/bin/python"},
    {0},
};

const struct command doctor_command = {
    .name = "doctor",
    .summary = "check this machine and its frameworks",
    .synopsis = "[--python EXE] [--json]",
    .description = "Checks the GPUs, the driver, the frameworks, RAM and the spill folder, and "
                   "tests spilling and overflow. Exits with 1 if a check fails.",
    .options = option_table,
    .examples = examples,
    .options_size = sizeof(struct doctor_options),
    .run = doctor,
};
