/* The job's live blocks, by process and address. Adding or removing one moves the others. */
#pragma once

#include "tools/recorder/state.h"

struct block *blocks_find(uint16_t process, uint64_t address);

/* False if there are too many to follow. */
bool blocks_add(const struct block *block);
void blocks_remove(struct block *block);

/* The first at or after `*index` of the table, or NULL. Start at 0. */
struct block *blocks_from(size_t *index);

#define EACH_BLOCK(block, index)                                                                   \
    for (const struct block *block; (block = blocks_from(&(index))); (index)++)
