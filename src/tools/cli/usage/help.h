/* The text of --help. */
#pragma once

#include "tools/cli/usage/command.h"

#include <stdio.h>

#define OVERSPILL_SUMMARY "spill a job's memory from GPU to RAM to disk"
#define OVERSPILL_DESCRIPTION                                                                      \
    "Overspill keeps a deep-learning job alive when it would run out of memory. What does not "    \
    "fit spills from GPU to RAM, and from RAM to disk."

/* `commands` ends with NULL. */
void help_print_overview(const struct command *const *commands, FILE *out);
void help_print_command(const struct command *command, FILE *out);
