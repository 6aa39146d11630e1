/* overspill report */
#include "setup/text/say.h"
#include "tools/cli/commands/commands.h"
#include "tools/record/reader.h"
#include "tools/report/page/page.h"
#include "tools/report/print.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

struct report_options {
    const char *path, *html;
    bool json;
};

static struct profile *read_profile(const char *path)
{
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
    if (!file)
        fail("cannot open %s: %s", path, strerror(errno));
    struct profile *profile = profile_create();
    struct reading reading = record_read(file, profile_take, profile);
    (void)fclose(file);
    const char *flaw = reading.state == RECORD_DAMAGED ? "is damaged" : "has been cut short";
    if (reading.problem)
        fail("cannot read %s: %s", path, reading.problem);
    if (!profile->has_started)
        fail("cannot read %s: it %s before its first entry", path, flaw);
    if (reading.state != RECORD_WHOLE)
        say("%s %s after byte %" PRIu64 "; this report is of the part before that", path, flaw,
            reading.good_bytes);
    return profile;
}

static void write_page(const json_t *report, const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && is_record(path))
        fail("--html would overwrite the record %s; give the page a name of its own", path);
    FILE *file = fopen(path, "we");
    if (!file || !page_write(report, file) || fclose(file) != 0)
        fail("cannot write %s: %s", path, strerror(errno));
}

static int report(const void *given)
{
    const struct report_options *options = given;
    struct profile *profile = read_profile(options->path);
    struct findings *findings = findings_find(profile);
    json_t *json = options->json || options->html ? report_json(profile, findings) : json_null();
    if (!json)
        fail("out of memory");
    if (options->html)
        write_page(json, options->html);
    if (options->json) {
        (void)json_dumpf(json, stdout, JSON_COMPACT | JSON_REAL_PRECISION(13));
        putchar('\n');
    } else {
        report_print(profile, findings, stdout);
    }
    finish_output("the report");
    json_decref(json);
    free(findings);
    profile_destroy(profile);
    return 0;
}

#define FIELD(name) offsetof(struct report_options, name)

static const struct command_option option_table[] = {
    {"--html", OPTION_FILE, FIELD(html), .help = "also write a page with a timeline"},
    {"--json", OPTION_SWITCH, FIELD(json), .help = "print one JSON object"},
    {0},
};

static const struct command_example examples[] = {
    {"Record a job", "overspill run --record train.rec -- python train.py"},
    {"See what held its memory, also while it runs", "overspill report train.rec"},
    {"Look at it in a browser", "overspill report train.rec --html train.html"},
    {0},
};

const struct command report_command = {
    .name = "report",
    .summary = "show what held a job's memory, and what to change",
    .synopsis = "RECORD [--html FILE] [--json]",
    .description = "Reads a record from 'overspill run --record'. Shows the peak and what made it "
                   "up, what spilling cost, the budget at which nothing would spill, and findings, "
                   "each with its evidence and a change to make.",
    .options = option_table,
    .operand = {OPERAND_FILE, FIELD(path), "record", .required = true},
    .examples = examples,
    .options_size = sizeof(struct report_options),
    .run = report,
};
