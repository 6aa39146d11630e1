/*
 * Colour, for terminals only:
 *
 *     const struct palette *colour = palette_for(stdout);
 *     printf("%sok%s\n", colour->good, colour->reset);
 */
#pragma once

#include <stdio.h>

struct palette {
    const char *bold, *dim, *good, *warning, *bad, *reset;
};

/* Empty strings unless `stream` is a terminal, TERM is set and not "dumb", and NO_COLOR is empty.
 */
const struct palette *palette_for(FILE *stream);
