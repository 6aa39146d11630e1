/* What each kind of option accepts, and how the help shows it. */
#pragma once

#include "tools/cli/usage/command.h"

/* Sets `field`, whose type goes with the kind. NULL, or what is wrong with `text`. */
const char *value_parse(enum option_kind kind, const char *text, void *field);

/* "SIZE"; empty for a switch. */
const char *value_placeholder(const struct command_option *option);

#define SIZE_HELP "SIZE is binary: 1G, 1.5GiB, 1536m, '2 GB' or 80%."
