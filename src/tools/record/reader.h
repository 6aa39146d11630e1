/*
 * Reads a record from start to end, in constant memory. It checks the header, and then each frame
 * of entries against its checksum, so a record that is cut short or damaged gives all that lies
 * before that point. encoding.h has the bytes, and docs/record-format.md the meaning.
 */
#pragma once

#include "tools/record/entry.h"

#include <stdio.h>

struct reading {
    const char *problem; /* why it is no record, or could not be read; or NULL */
    enum { RECORD_WHOLE, RECORD_CUT_SHORT, RECORD_DAMAGED } state;
    uint64_t good_bytes; /* before the cut or the damage */
};

/* Passes on each entry up to the first frame that is not sound. */
struct reading record_read(FILE *file, void (*take)(const struct entry *entry, void *context),
                           void *context);

/* Whether it starts like one. */
bool is_record(const char *path);
