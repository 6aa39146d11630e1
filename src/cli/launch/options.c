#include "cli/launch/options.h"

#include "base/sys.h"
#include "cli/say.h"

#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum kind { KIND_SIZE, KIND_FOLDER, KIND_SWITCH };

#define FIELD(name) offsetof(struct run_options, name)

static const struct option {
    const char *flag, *variable;
    enum kind kind;
    size_t field;
    const char *help;
} table[] = {
    {"--ram", "OVERSPILL_RAM", KIND_SIZE, FIELD(ram),
     "RAM for the whole job (default: what is available)"},
    {"--gpu", "OVERSPILL_GPU", KIND_SIZE, FIELD(gpu), "memory on each GPU (default: what is free)"},
    {"--overflow", "OVERSPILL_OVERFLOW", KIND_SIZE, FIELD(overflow),
     "most GPU memory to keep in RAM; 0 for none (default: 75% of --ram)"},
    {"--disk", "OVERSPILL_DISK", KIND_SIZE, FIELD(disk),
     "most for the spill files (default: most of the free space)"},
    {"--spill-dir", "OVERSPILL_SPILL_DIR", KIND_FOLDER, FIELD(spill_dir),
     "where they go (default: a folder on a local disk)"},
    {"--keep-going", "OVERSPILL_KEEP_GOING", KIND_SWITCH, FIELD(keep_going),
     "do not stop a job that thrashes"},
    {"--quiet", "OVERSPILL_QUIET", KIND_SWITCH, FIELD(quiet), "print only warnings and errors"},
};

static _Noreturn void print_help(void)
{
    static const char *const placeholders[] = {"SIZE", "DIR", ""};
    puts("Usage: overspill run [OPTIONS] [--] COMMAND...\n\n"
         "Runs COMMAND unchanged, and spills the memory that does not fit.\n\nOptions:");
    for (const struct option *option = table; option < table + COUNT_OF(table); option++)
        printf("  %s %-*s %s\n", option->flag, 16 - (int)strlen(option->flag),
               placeholders[option->kind], option->help);
    puts("\nSIZE is binary: 1G, 1.5GiB, 1536m, '2 GB' or 80%.\n"
         "Each option can also be set as a variable, such as OVERSPILL_SPILL_DIR.\n\n"
         "Example:\n  overspill run --ram 1G -- python train.py");
    exit(0);
}

static bool is_one_of(const char *text, const char *const words[4])
{
    for (size_t i = 0; i < 4; i++)
        if (strcasecmp(text, words[i]) == 0)
            return true;
    return false;
}

static void set(struct run_options *options, const struct option *option, const char *source,
                const char *value)
{
    void *field = (char *)options + option->field;
    const char *problem = NULL;
    if (option->kind == KIND_SIZE) {
        problem = size_parse(value, field);
    } else if (option->kind == KIND_FOLDER) {
        *(const char **)field = value;
    } else {
        *(bool *)field = is_one_of(value, (const char *[]){"1", "true", "yes", "on"});
        if (!*(bool *)field && !is_one_of(value, (const char *[]){"0", "false", "no", "off"}))
            problem = "expected 1 or 0";
    }
    if (problem)
        fail("bad %s '%s': %s", source, value, problem);
}

/* No abbreviations: a later option must not change what an existing command line means. */
static const struct option *find(const char *argument)
{
    size_t length = strcspn(argument, "=");
    for (const struct option *option = table; option < table + COUNT_OF(table); option++)
        if (strlen(option->flag) == length && strncmp(option->flag, argument, length) == 0)
            return option;
    fail("unknown option '%.*s'; see 'overspill run --help'", (int)length, argument);
}

struct run_options run_options_parse(int argc, char **argv)
{
    struct run_options options = {0};
    bool on_command_line[COUNT_OF(table)] = {0};
    int next = 1;
    while (next < argc && argv[next][0] == '-') {
        const char *argument = argv[next++];
        if (strcmp(argument, "--") == 0)
            break;
        if (strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0)
            print_help();
        const struct option *option = find(argument);
        const char *value = strchr(argument, '=');
        if (value)
            value++;
        else if (option->kind == KIND_SWITCH)
            value = "1";
        else if (next < argc && strcmp(argv[next], "--") != 0)
            value = argv[next++];
        else
            fail("%s needs a value", option->flag);
        set(&options, option, option->flag, value);
        on_command_line[option - table] = true;
    }
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        const char *value = getenv(table[i].variable);
        if (value && *value && !on_command_line[i])
            set(&options, &table[i], table[i].variable, value);
    }
    if (next == argc)
        fail("no command to run; for example: overspill run -- python train.py");
    options.command = argv + next;
    return options;
}
