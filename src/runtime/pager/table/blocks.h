/*
 * Where the blocks are. A block's place and size are kept in its header, which is the `struct unit`
 * of the piece in which it starts: blocks are at least a piece long, so no two share one.
 */
#pragma once

#include "runtime/pager/table/page_table.h"

#define MAX_PACKED_BYTES (8 * MIB)

/* In the lower half of the range, blocks share their chunks. In the upper they have whole ones. */
static inline size_t half_range_bytes(const struct page_table *table)
{
    return table->chunk_count / 2 * CHUNK_BYTES;
}

static inline bool block_is_packed(const struct page_table *table, const char *address)
{
    return address < table->base + half_range_bytes(table);
}

/* Notes a new block, or a new size. A size of 0 is for one that has gone. */
void block_record(const struct page_table *table, struct span block);

/* The block whose header this is; empty if it is none. */
struct span block_of(const struct page_table *table, const struct unit *header);

/* Aborts unless a block starts here. */
struct span block_starting_at(const struct page_table *table, const void *start);

/* The block around an address, or an empty span. */
struct span block_around(const struct page_table *table, const char *address);
