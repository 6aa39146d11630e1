/*
 * Where the blocks are. A block's place and size are kept in its header, which is the `struct unit`
 * of the piece in which it starts: blocks are at least a piece long, so no two share one. Needs the
 * pager's lock.
 */
#pragma once

#include "runtime/pager/state.h"

#define MAX_PACKED_BYTES (8 * MIB)

/* In the lower half of the range, blocks share their chunks. In the upper they have whole ones. */
static inline size_t half_range_bytes(void)
{
    return pager.chunk_count / 2 * CHUNK_BYTES;
}

static inline bool block_is_packed(const char *address)
{
    return address < pager.base + half_range_bytes();
}

/* Notes a new block, or a new size. A size of 0 is for one that has gone. */
void block_record(struct span block);

/* Aborts unless a block starts here. */
struct span block_starting_at(const void *start);

/* The block around an address, or an empty span. */
struct span block_around(const char *address);
