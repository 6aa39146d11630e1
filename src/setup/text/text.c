#include "setup/text/text.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

void text_add_list(struct text *text, const char *format, va_list arguments)
{
    size_t length = strlen(text->chars);
    (void)vsnprintf(text->chars + length, sizeof text->chars - length, format, arguments);
}

void text_add(struct text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_add_list(text, format, arguments);
    va_end(arguments);
}

void text_add_item(struct text *list, const char *format, ...)
{
    if (*list->chars)
        text_add(list, ", ");
    va_list arguments;
    va_start(arguments, format);
    text_add_list(list, format, arguments);
    va_end(arguments);
}

static bool is_printable(uint32_t point)
{
    bool control = point < 0x20 || (point >= 0x7f && point < 0xa0);
    bool reorders = (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
    bool surrogate = point >= 0xd800 && point < 0xe000;
    return !control && !reorders && !surrogate && point <= 0x10ffff;
}

/* 0 if no printable character starts here. */
static size_t character_length(const unsigned char *bytes)
{
    static const uint32_t least_of_length[] = {0, 0, 0x80, 0x800, 0x10000};
    if (*bytes < 0x80)
        return is_printable(*bytes);
    if (*bytes < 0xc0 || *bytes >= 0xf8)
        return 0;
    size_t length = *bytes < 0xe0 ? 2 : *bytes < 0xf0 ? 3 : 4;
    uint32_t point = *bytes & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (bytes[i] & 0x3f);
    }
    return point >= least_of_length[length] && is_printable(point) ? length : 0;
}

void text_make_printable(struct text *text)
{
    for (char *next = text->chars; *next;) {
        size_t length = character_length((unsigned char *)next);
        if (length == 0)
            *next = *next == '\n' || *next == '\t' ? ' ' : '?';
        next += length ? length : 1;
    }
}

void text_add_printable(struct text *text, const char *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++)
        text_add(text, "%c", bytes[i] ? bytes[i] : '?');
    text_make_printable(text);
}

void text_shorten(struct text *text, size_t most)
{
    if (strlen(text->chars) > most) {
        text->chars[most - strlen("...")] = '\0';
        text_add(text, "...");
    }
    text_make_printable(text);
}

void text_add_quoted(struct text *text, const char *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./,:@%";
    const char *quote = word[strspn(word, plain)] ? "'" : "";
    text_add(text, "%s", quote);
    for (const char *c = word; *c; c++)
        text_add(text, "%.*s", *c == '\'' ? 4 : 1, *c == '\'' ? "'\\''" : c);
    text_add(text, "%s", quote);
}
