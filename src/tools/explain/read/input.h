/* A log's bytes as UTF-8, whatever they were saved as. */
#pragma once

#include <iconv.h>
#include <stdbool.h>
#include <stddef.h>

enum { INPUT_CHUNK = 64 << 10 };

struct input {
    int descriptor;
    int error;           /* of a failed read */
    const char *not_log; /* what the start looks like, if not text */
    bool started, converts;
    iconv_t converter;
    size_t pending;
    char raw[INPUT_CHUNK / 2];
};

/* Puts up to INPUT_CHUNK bytes, none of them NUL, into `out`. False at the end, or on an error. */
bool input_read(struct input *input, char *out, size_t *length);

void input_close(struct input *input);
