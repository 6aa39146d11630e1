/* A record as bytes: a header, then checksummed frames of entries. */
#pragma once

#include "tools/record/entry.h"

#define RECORD_MAGIC "\x89OVERSPILL\r\n"

enum {
    RECORD_MAGIC_BYTES = sizeof RECORD_MAGIC - 1,
    RECORD_VERSION = 1,
    MAX_ENTRY_BYTES = 256 + MAX_ENTRY_TEXTS * MAX_ORIGIN_TEXT,
    MAX_FRAME_BYTES = 1 << 16,
};

/* Both little-endian, as the machine is. */
struct record_header {
    char magic[RECORD_MAGIC_BYTES];
    uint32_t version;
};

struct frame_header {
    uint32_t bytes, checksum;
};

uint32_t frame_checksum(const uint8_t *entries, size_t bytes);

/* `clock` is the time of the frame's previous entry, and starts at 0. Returns the bytes written. */
size_t entry_encode(const struct entry *entry, uint64_t *clock, uint8_t to[MAX_ENTRY_BYTES]);

/* The bytes read, or 0 if no whole entry is there. Texts point into `from`. */
size_t entry_decode(const uint8_t *from, size_t bytes, uint64_t *clock, struct entry *entry);
