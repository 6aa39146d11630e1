/* What terminals, launchers and log collectors add to a line. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Copies a line without its escape sequences, and returns the new length. */
size_t copy_without_colours(char *out, const char *line, size_t length);

/* The bytes taken by times, ranks and host names. `rank` identifies the writer, or stays zero. */
size_t prefix_length(const char *line, size_t length, uint32_t *rank);
