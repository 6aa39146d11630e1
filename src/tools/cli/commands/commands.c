#include "tools/cli/commands/commands.h"

const struct command *const commands[] = {&run_command,     &report_command, &fit_command,
                                          &explain_command, &doctor_command, NULL};
