/*
 * What is mapped now, from the kernel, and which of it may be evicted. Needs the closed gate. Only
 * in a pause does it stay true of what is found, and of which pages are written.
 */
#pragma once

#include "runtime/swap/ranges.h"
#include "runtime/swap/swap.h"

/* Memory is evicted in parts of an aligned stretch of this size. */
#define GRANULE_BYTES HUGE_PAGE_BYTES

struct survey {
    struct mapping *mappings; /* in order, and without their paths */
    size_t count;
    bool has_device, has_unseen_writer;
};

/* Valid until the next call. NULL if /proc cannot tell. */
const struct survey *survey_take(const struct swap_client *client);

/* The first mapping that ends after an address, and the one around it; or NULL. */
const struct mapping *survey_mapping_after(uintptr_t address);
const struct mapping *survey_mapping_at(uintptr_t address);

/* The part of one granule that lies in one mapping and one range. */
struct piece {
    struct range range;
    const struct mapping *mapping;
};

/* The first at or after `from`; false if there is none. */
bool survey_next_piece(uintptr_t from, struct piece *piece);

bool piece_can_be_written_out(const struct piece *piece);

/* A driver may have pinned any memory that it was shown, and would go on using the old pages. */
bool piece_is_near_device(const struct piece *piece);

/* Whether this is part of a large library, and cannot be written. */
bool survey_is_code(const struct mapping *mapping);

enum page_state {
    PAGE_ABSENT,
    PAGE_CLEAN,     /* the file has the same */
    PAGE_WRITTEN,   /* exists only here */
    PAGE_INHERITED, /* the same, but a relative has it too; or the kernel's page of zeros */
};

struct pages {
    uint8_t states[GRANULE_BYTES / PAGE_BYTES];
    size_t count;
    uint64_t bytes_in[PAGE_INHERITED + 1];
};

static inline uint64_t pages_written(const struct pages *pages)
{
    return pages->bytes_in[PAGE_WRITTEN] + pages->bytes_in[PAGE_INHERITED];
}

/* For no more than a granule. False if the kernel does not say. */
bool survey_pages(uintptr_t start, uintptr_t end, struct pages *pages);

/* Advances to the next run of pages that are clean, or else of those that exist only here. */
struct run {
    size_t first, end;
};

bool pages_next_run(const struct pages *pages, bool clean, struct run *run);

void survey_after_fork_in_child(void);
