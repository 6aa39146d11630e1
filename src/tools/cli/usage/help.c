#include "tools/cli/usage/help.h"

#include "base/sys.h"
#include "setup/text/terminal.h"
#include "tools/cli/usage/values.h"

#include <string.h>

enum { PAGE_WIDTH = 80, MARGIN = 2, GAP = 2 };

static void print_heading(FILE *out, const char *heading)
{
    const struct palette *colour = palette_for(out);
    (void)fprintf(out, "\n%s%s:%s\n", colour->bold, heading, colour->reset);
}

static void print_usage(FILE *out, const char *name, const char *synopsis, const char *description)
{
    const struct palette *colour = palette_for(out);
    (void)fprintf(out, "%sUsage:%s overspill %s %s\n\n", colour->bold, colour->reset, name,
                  synopsis);
    paragraph_print(out, description, 0, PAGE_WIDTH);
}

static void print_row(FILE *out, size_t width, const char *name, const char *value,
                      const char *meaning)
{
    int padding = (int)(width + GAP - strlen(name) - 1);
    paragraph_print(out, meaning, fprintf(out, "%*s%s %-*s", MARGIN, "", name, padding, value),
                    PAGE_WIDTH);
}

static void print_example(FILE *out, const struct command_example *example)
{
    const struct palette *colour = palette_for(out);
    (void)fprintf(out, "%*s%s# %s%s\n%*s%s\n", MARGIN, "", colour->dim, example->purpose,
                  colour->reset, MARGIN, "", example->line);
}

void help_print_overview(const struct command *const *commands, FILE *out)
{
    print_usage(out, "COMMAND", "[ARGUMENTS]", OVERSPILL_DESCRIPTION);
    size_t width = strlen("-h, --help");
    print_heading(out, "Commands");
    for (size_t i = 0; commands[i]; i++)
        print_row(out, width, commands[i]->name, "", commands[i]->summary);
    print_heading(out, "Options");
    print_row(out, width, "-h, --help", "", "print this help");
    print_row(out, width, "--version", "", "print the version");
    print_heading(out, "Examples");
    for (size_t i = 0; commands[i]; i++)
        print_example(out, commands[i]->examples);
    (void)fputs("\n'overspill COMMAND --help' describes a command.\n", out);
}

static void print_options(const struct command_option *options, FILE *out)
{
    size_t width = strlen("-h, --help");
    for (const struct command_option *option = options; option->flag; option++)
        width = max_u64(width, strlen(option->flag) + 1 + strlen(value_placeholder(option)));
    print_heading(out, "Options");
    for (const struct command_option *option = options; option->flag; option++)
        print_row(out, width, option->flag, value_placeholder(option), option->help);
    print_row(out, width, "-h, --help", "", "print this help");
}

static void print_notes(const struct command_option *options, FILE *out)
{
    bool has_size = false, all_have_variables = true;
    for (const struct command_option *option = options; option->flag; option++) {
        has_size |= option->kind == OPTION_SIZE;
        all_have_variables &= option->variable != NULL;
    }
    if (has_size)
        (void)fprintf(out, "\n%s\n", SIZE_HELP);
    if (options->flag && all_have_variables)
        (void)fprintf(out, "%sEach option can also be set as a variable, such as %s.\n",
                      has_size ? "" : "\n", options->variable);
}

void help_print_command(const struct command *command, FILE *out)
{
    print_usage(out, command->name, command->synopsis, command->description);
    print_options(command->options, out);
    print_notes(command->options, out);
    print_heading(out, "Examples");
    for (const struct command_example *example = command->examples; example->line; example++)
        print_example(out, example);
}
