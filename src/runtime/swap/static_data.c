#include "runtime/swap/static_data.h"

#include "job/tuning.h"
#include "runtime/swap/found.h"

#include <link.h>
#include <string.h>

enum { MAX_SEGMENTS = 32 };

/* The mapping of the start of the same file, if only that file lies between the two. */
static const struct mapping *header_of(const struct survey *survey, const struct mapping *data)
{
    for (const struct mapping *each = data; each-- > survey->mappings;) {
        if (each->inode != data->inode || each->device != data->device)
            return NULL;
        if (each->offset == 0)
            return each->readable && !each->writable ? each : NULL;
    }
    return NULL;
}

static size_t read_segments(const struct mapping *header, ElfW(Phdr) segments[MAX_SEGMENTS])
{
    ElfW(Ehdr) elf;
    if (!found_peek(header->start, &elf, sizeof elf) || memcmp(elf.e_ident, ELFMAG, SELFMAG) != 0 ||
        elf.e_phentsize != sizeof *segments || elf.e_phnum > MAX_SEGMENTS)
        return 0;
    size_t bytes = elf.e_phnum * sizeof *segments;
    return elf.e_phoff <= header->end - header->start - bytes &&
                   found_peek(header->start + elf.e_phoff, segments, bytes)
               ? elf.e_phnum
               : 0;
}

/* Where the zeros that follow this mapping end; 0 unless it lies as a loader would have put it. */
static uintptr_t end_of_zeros(const struct mapping *header, const struct mapping *data)
{
    ElfW(Phdr) segments[MAX_SEGMENTS];
    size_t count = read_segments(header, segments);
    const ElfW(Phdr) *first = NULL;
    for (const ElfW(Phdr) *each = segments; each < segments + count; each++) {
        if (each->p_type != PT_LOAD)
            continue;
        first = first ? first : each;
        uintptr_t start = header->start + first->p_offset + (each->p_vaddr - first->p_vaddr);
        if (round_up(start + each->p_filesz, PAGE_BYTES) == data->end &&
            each->p_offset - start == data->offset - data->start)
            return (start + each->p_memsz) / PAGE_BYTES * PAGE_BYTES;
    }
    return 0;
}

/* Spares most libraries the reading of their headers. */
static bool may_precede_large_zeros(const struct mapping *data)
{
    const struct mapping *further = survey_mapping_at(data->end + MIN_SWAPPED_STATIC_BYTES - 1);
    return data->inode && data->writable && !data->shared && further && further->writable;
}

void static_data_find(const struct survey *survey)
{
    static const char *ours; /* a round writes to this library's own while it is paused */
    for (const struct mapping *data = survey->mappings; data < survey->mappings + survey->count;
         data++) {
        const struct mapping *header =
            may_precede_large_zeros(data) ? header_of(survey, data) : NULL;
        uintptr_t end = header ? end_of_zeros(header, data) : 0;
        if (header && end >= data->end + MIN_SWAPPED_STATIC_BYTES &&
            ((uintptr_t)&ours < header->start || (uintptr_t)&ours >= end + PAGE_BYTES))
            found_add(data->end, end, RANGE_STATIC);
    }
}
