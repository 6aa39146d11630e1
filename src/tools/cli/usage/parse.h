/* Parses a command line by its command's table. */
#pragma once

#include "tools/cli/usage/command.h"

#include <stdbool.h>

bool asks_for_help(const char *argument);

/*
 * Fills the command's zeroed struct of options from the arguments after its name, and from
 * variables. Exits on an error, and after --help.
 */
void parse_arguments(const struct command *command, char **arguments, void *options);
