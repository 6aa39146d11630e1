/* Finds the command that the first argument names, and runs it. */
#include "setup/text/say.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/usage/help.h"
#include "tools/cli/usage/parse.h"
#include "tools/cli/usage/suggestion.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static _Noreturn void refuse_command(const char *word)
{
    struct suggestion suggestion = {.typed = word, .length = strcspn(word, "=")};
    for (size_t i = 0; commands[i]; i++)
        suggestion_consider(&suggestion, commands[i]->name);
    suggestion_consider(&suggestion, "--help");
    suggestion_consider(&suggestion, "--version");
    if (suggestion.best)
        fail("'%s' is not a command; did you mean '%s'?", word, suggestion.best);
    fail("'%s' is not a command; to run a job, use 'overspill run [OPTIONS] -- COMMAND...', or see "
         "'overspill --help'",
         word);
}

static const struct command *find_command(const char *word)
{
    for (size_t i = 0; commands[i]; i++)
        if (strcmp(word, commands[i]->name) == 0)
            return commands[i];
    refuse_command(word);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        help_print_overview(commands, stderr);
        return EXIT_OVERSPILL_FAILED;
    }
    if (asks_for_help(argv[1])) {
        help_print_overview(commands, stdout);
        finish_output("the help");
        return 0;
    }
    if (strcmp(argv[1], "--version") == 0) {
        puts("overspill " OVERSPILL_VERSION);
        finish_output("the version");
        return 0;
    }
    const struct command *command = find_command(argv[1]);
    void *options = calloc(1, command->options_size);
    if (!options)
        fail("out of memory");
    parse_arguments(command, argv + 2, options);
    int status = command->run(options);
    free(options);
    return status;
}
