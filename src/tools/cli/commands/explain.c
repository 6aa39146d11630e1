/* overspill explain */
#include "setup/text/say.h"
#include "tools/cli/commands/commands.h"
#include "tools/explain/explanation.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

struct explain_options {
    const char *path;
    bool json;
};

static int explain(const void *given)
{
    const struct explain_options *options = given;
    if (!options->path && isatty(STDIN_FILENO))
        fail("no log to explain; name a file, pipe one in, or give - to paste one");
    bool is_file = options->path && strcmp(options->path, "-") != 0;
    int descriptor = is_file ? open(options->path, O_RDONLY | O_CLOEXEC) : STDIN_FILENO;
    if (descriptor < 0)
        fail("cannot open %s: %s", options->path, strerror(errno));

    struct explanation explanation;
    const char *problem = explanation_read(&explanation, descriptor);
    if (problem)
        fail("cannot explain %s: %s", is_file ? options->path : "standard input", problem);
    (options->json ? explanation_print_json : explanation_print)(&explanation, stdout);
    finish_output("the explanation");
    return 0;
}

#define FIELD(name) offsetof(struct explain_options, name)

static const struct command_option option_table[] = {
    {"--json", OPTION_SWITCH, FIELD(json), .help = "print one JSON object"},
    {0},
};

static const struct command_example examples[] = {
    {"Find out why a job failed", "overspill explain train.log"},
    {"Explain a job as soon as it ends",
     "python train.py 2>&1 | tee train.log | overspill explain"},
    {0},
};

const struct command explain_command = {
    .name = "explain",
    .summary = "say why a job failed, from its log, and what to do",
    .synopsis = "[LOG|-] [--json]",
    .description = "Finds the first real failure in a job's log, and says what happened and what "
                   "to do. Without LOG, or with -, it reads standard input.",
    .options = option_table,
    .operand = {OPERAND_FILE, FIELD(path), .noun = "log"},
    .examples = examples,
    .options_size = sizeof(struct explain_options),
    .run = explain,
};
