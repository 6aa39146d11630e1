#include "tools/record/reader.h"

#include "tools/record/encoding.h"

#include <errno.h>
#include <string.h>

static const char *read_header(FILE *file)
{
    struct record_header header = {0};
    size_t got = fread(&header, 1, sizeof header, file);
    if (ferror(file))
        return strerror(errno);
    if (got == 0)
        return "it is empty";
    if (memcmp(header.magic, "\x1f\x8b", 2) == 0)
        return "it is compressed; unpack it with gunzip";
    if (memcmp(header.magic + 1, "OVERSPILL", 9) == 0 && got == sizeof header &&
        memcmp(header.magic, RECORD_MAGIC, RECORD_MAGIC_BYTES) != 0)
        return "it has been changed by being copied as text; copy it again as a binary file";
    if (memcmp(header.magic, RECORD_MAGIC, got < RECORD_MAGIC_BYTES ? got : RECORD_MAGIC_BYTES) !=
        0)
        return "it is not a record; 'overspill run --record FILE' writes one, and 'overspill "
               "explain' reads logs";
    if (got < sizeof header)
        return "it has been cut short inside its header";
    if (header.version != RECORD_VERSION)
        return header.version ? "its format is newer than this Overspill; upgrade to read it"
                              : "its header is damaged";
    return NULL;
}

static bool read_entries(const uint8_t *entries, size_t bytes,
                         void (*take)(const struct entry *, void *), void *context)
{
    uint64_t clock = 0;
    for (size_t offset = 0; offset < bytes;) {
        struct entry entry;
        size_t length = entry_decode(entries + offset, bytes - offset, &clock, &entry);
        if (!length)
            return false;
        take(&entry, context);
        offset += length;
    }
    return true;
}

struct reading record_read(FILE *file, void (*take)(const struct entry *entry, void *context),
                           void *context)
{
    struct reading reading = {read_header(file), RECORD_WHOLE, sizeof(struct record_header)};
    while (!reading.problem && reading.state == RECORD_WHOLE) {
        uint8_t entries[MAX_FRAME_BYTES];
        struct frame_header frame = {0};
        size_t got = fread(&frame, 1, sizeof frame, file);
        bool plausible = got < sizeof frame || frame.bytes <= sizeof entries;
        if (plausible && got == sizeof frame)
            got += fread(entries, 1, frame.bytes, file);
        if (ferror(file))
            reading.problem = strerror(errno);
        else if (got == 0)
            break;
        else if (plausible && got < sizeof frame + frame.bytes)
            reading.state = RECORD_CUT_SHORT;
        else if (!plausible || frame.checksum != frame_checksum(entries, frame.bytes) ||
                 !read_entries(entries, frame.bytes, take, context))
            reading.state = RECORD_DAMAGED;
        else
            reading.good_bytes += got;
    }
    return reading;
}

bool is_record(const char *path)
{
    char magic[RECORD_MAGIC_BYTES] = {0};
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    bool found = fread(magic, sizeof magic, 1, file) && !memcmp(magic, RECORD_MAGIC, sizeof magic);
    (void)fclose(file);
    return found;
}
