#include "runtime/pager/table/blocks.h"

void block_record(const struct page_table *table, struct span block)
{
    struct unit *header = piece_at(table, block.start);
    header->block_pages = (uint32_t)(block.bytes / PAGE_BYTES);
    header->block_offset = (uintptr_t)block.start % PIECE_BYTES / PAGE_BYTES & 0xf;
}

struct span block_of(const struct page_table *table, const struct unit *header)
{
    size_t offset =
        (size_t)(header - table->units) * PIECE_BYTES + header->block_offset * PAGE_BYTES;
    return (struct span){table->base + offset, header->block_pages * PAGE_BYTES};
}

struct span block_starting_at(const struct page_table *table, const void *start)
{
    struct span block = block_of(table, piece_at(table, start));
    if (!block.bytes || block.start != start)
        sys_abort("the job passed free or realloc a pointer that is not an allocated block");
    return block;
}

struct span block_around(const struct page_table *table, const char *address)
{
    const struct unit *header = piece_at(table, address);
    if (!block_is_packed(table, address))
        header = chunk_units(table, &table->chunks[chunk_at(table, address)->first]);
    else
        for (size_t back = 0; back < MAX_PACKED_BYTES / PIECE_BYTES && header > table->units &&
                              (!header->block_pages || block_of(table, header).start > address);
             back++)
            header--;
    struct span block = block_of(table, header);
    return (size_t)(address - block.start) < block.bytes ? block : (struct span){0};
}
