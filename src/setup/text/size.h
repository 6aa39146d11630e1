/* Sizes as users type and read them. All units are binary. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct size {
    bool given;
    uint64_t bytes;
    double fraction; /* for a percentage, in place of `bytes` */
};

/* NULL, or what is wrong with `text`. */
const char *size_parse(const char *text, struct size *size);

uint64_t size_bytes(struct size size, uint64_t whole);

struct size_text {
    char text[24];
};

/* "1.50 GiB" */
struct size_text size_format(uint64_t bytes);

/* "1536M": at least `bytes`, and fit for a command line. */
struct size_text size_format_option(uint64_t bytes);

#define SIZE_TEXT(bytes) (size_format(bytes).text)
#define SIZE_OPTION(bytes) (size_format_option(bytes).text)
