#pragma once

#include <stdio.h>

/* Wraps at `width`. The cursor is at column `indent`, where further lines start too. */
void paragraph_print(FILE *out, const char *text, int indent, int width);
