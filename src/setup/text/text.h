/* A line that is put together piece by piece. What does not fit is dropped. */
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

struct text {
    char chars[2048];
};

__attribute__((format(printf, 2, 3))) void text_add(struct text *text, const char *format, ...);
void text_add_list(struct text *text, const char *format, va_list arguments);

/* Adds to a list with commas. */
__attribute__((format(printf, 2, 3))) void text_add_item(struct text *list, const char *format,
                                                         ...);

/* Leaves valid UTF-8 that cannot steer a terminal. */
void text_make_printable(struct text *text);

/* Adds bytes of any kind, and then makes the text printable. */
void text_add_printable(struct text *text, const char *bytes, size_t length);

/* To at most `most` bytes of printable text, ending in "..." if anything has gone. */
void text_shorten(struct text *text, size_t most);

/* As one word of a shell command. */
void text_add_quoted(struct text *text, const char *word);

static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
