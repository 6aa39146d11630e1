#include "runtime/pager/blocks.h"

void block_record(struct span block)
{
    struct unit *header = piece_at(block.start);
    header->block_pages = (uint32_t)(block.bytes / PAGE_BYTES);
    header->block_offset = (uintptr_t)block.start % PIECE_BYTES / PAGE_BYTES & 0xf;
}

static struct span block_of(const struct unit *header)
{
    size_t offset =
        (size_t)(header - pager.units) * PIECE_BYTES + header->block_offset * PAGE_BYTES;
    return (struct span){pager.base + offset, header->block_pages * PAGE_BYTES};
}

struct span block_starting_at(const void *start)
{
    struct span block = block_of(piece_at(start));
    if (!block.bytes || block.start != start)
        sys_abort("the job passed free or realloc a pointer that is not an allocated block");
    return block;
}

struct span block_around(const char *address)
{
    const struct unit *header = piece_at(address);
    if (!block_is_packed(address))
        header = chunk_units(&pager.chunks[chunk_at(address)->first]);
    else
        for (size_t back = 0; back < MAX_PACKED_BYTES / PIECE_BYTES && header > pager.units &&
                              (!header->block_pages || block_of(header).start > address);
             back++)
            header--;
    struct span block = block_of(header);
    return (size_t)(address - block.start) < block.bytes ? block : (struct span){0};
}
