/* What a log states in numbers. A pattern sets a figure through a group of the same name. */
#pragma once

#include "tools/explain/read/regex.h"

#include <stdint.h>

enum figure {
    FIGURE_REQUESTED,
    FIGURE_CAPACITY,      /* of the device */
    FIGURE_FREE,          /* on the device, at the failure */
    FIGURE_FREE_AT_START, /* before the job took any */
    FIGURE_USED,          /* on the device, by anyone */
    FIGURE_PROCESS,       /* on the device, by this process */
    FIGURE_RESERVED,      /* by the framework's allocator */
    FIGURE_ALLOCATED,     /* the part of that in tensors */
    FIGURE_IDLE,          /* the rest of it */
    FIGURE_LIMIT,         /* what the allocator may take, by its own choice */
    FIGURE_ALLOWED,       /* the same, as the user has set it */
    FIGURE_REFUSED,       /* a region that the driver would not give */
    FIGURE_RESIDENT,
    FIGURE_RAM_LIMIT,
    FIGURE_COUNT
};

enum word { WORD_SHAPE, WORD_TYPE, WORD_FOUND, WORD_WANTED, WORD_COUNT };

struct log_figures {
    uint32_t known;
    uint64_t bytes[FIGURE_COUNT];
    char words[WORD_COUNT][48];
};

static inline bool figure_known(const struct log_figures *figures, enum figure figure)
{
    return figures->known >> figure & 1;
}

/* From the last match. Later values replace earlier ones, except that the largest shape stays. */
void figures_take(struct log_figures *figures, const struct regex *pattern);

void figures_fill_gaps(struct log_figures *figures, const struct log_figures *from);

/* The size of the tensor whose shape is known, or zero. */
uint64_t figures_tensor_bytes(const struct log_figures *figures);
