#include "setup/text/colour.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const struct palette *palette_for(FILE *stream)
{
    static const struct palette plain = {"", "", "", "", "", ""};
    static const struct palette coloured = {
        .bold = "\033[1m",
        .dim = "\033[2m",
        .good = "\033[32m",
        .warning = "\033[33m",
        .bad = "\033[31m",
        .reset = "\033[0m",
    };
    const char *refusal = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    if ((refusal && *refusal) || !terminal || !*terminal || strcmp(terminal, "dumb") == 0)
        return &plain;
    return isatty(fileno(stream)) ? &coloured : &plain;
}
