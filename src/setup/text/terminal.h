/*
 * Wrapped paragraphs, and colour where the output is a terminal:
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

/* Wraps at `width`. The cursor is at column `indent`, where further lines start too. */
void paragraph_print(FILE *out, const char *text, int indent, int width);
