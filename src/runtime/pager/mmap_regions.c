/*
 * Regions: what the job gets for a large anonymous mmap. Unlike a block, a region can be taken
 * apart page by page, so it is nothing but a run of chunks, each of which knows how many of its
 * pages the job has. Where the job does more than use and unmap them, they are released to the
 * kernel: they become ordinary memory for good, and the kernel answers for them.
 */
#include "runtime/pager/heap.h"
#include "runtime/pager/holds.h"
#include "runtime/pager/trace.h"
#include "runtime/pager/units.h"

#include <string.h>
#include <sys/mman.h>

/* Kernel-owned addresses never come back, so they may use up only this fraction of the range. */
enum { KERNEL_OWNED_DIVISOR = 8 };

/* A protected page may be the guard under a stack. */
#define STACK_REACH_BYTES (16 * MIB)

bool pager_is_kernel_owned(const void *address)
{
    return chunk_at(table, address)->kernel_owned;
}

static void label(struct span pages)
{
    EACH_CHUNK (table, chunk, pages) {
        struct span part = chunk_overlap(table, chunk, pages);
        chunk->region_pages =
            (uint16_t)((size_t)(part.start + part.bytes - chunk_span(table, chunk).start) /
                       PAGE_BYTES);
    }
}

enum pager_answer pager_map(size_t bytes, const void *caller, void **region)
{
    uint64_t mask = pager_enter();
    bool has_addresses = pager.kernel_owned.count <= table->chunk_count / KERNEL_OWNED_DIVISOR;
    pager_leave(mask);
    enum pager_answer answer =
        has_addresses ? pager_allocate(bytes, CHUNK_BYTES, true, caller, region) : PAGER_DECLINED;
    if (answer == PAGER_ALLOCATED) {
        mask = pager_enter();
        label((struct span){*region, round_up(bytes, PAGE_BYTES)});
        pager_leave(mask);
    }
    return answer;
}

/* May release the lock. The chunk belongs to a region, or to nothing. */
static void release_to_kernel(struct chunk *chunk)
{
    struct span span = chunk_span(table, chunk);
    size_t kept = chunk->region_pages * PAGE_BYTES;
    if (!chunk->live_pages)
        heap_retire_free_chunk(chunk);
    if (chunk_is_blank(table, chunk)) {
        must_map(sys_replace(span.start, span.bytes, PROT_READ | PROT_WRITE));
    } else {
        holds_bring_in(chunk);
        if (chunk->kernel_owned) /* by another thread, meanwhile */
            return;
        if (pager.backend->disown)
            must_map(pager.backend->disown(span));
        chunk_abandon(chunk);
    }
    chunk->kernel_owned = true;
    if (kept < span.bytes)
        sys_unmap(span.start + kept, span.bytes - kept);
    table->allocated -= chunk->live_pages * PAGE_BYTES;
    chunk->live_pages = chunk->region_pages = 0;
    trace_chunk(chunk);
    heap_forget_block(span.start);

    uint32_t index = (uint32_t)(chunk - table->chunks);
    pager.kernel_owned.count++;
    pager.kernel_owned.first = (uint32_t)min_u64(pager.kernel_owned.first, index);
    pager.kernel_owned.end = (uint32_t)max_u64(pager.kernel_owned.end, index + 1);
}

static bool continues_region(const struct chunk *chunk)
{
    return chunk->region_pages && !chunk_units(table, chunk)->block_pages;
}

void pager_release_to_kernel(const void *address, size_t bytes, bool unused_too)
{
    struct span range;
    if (!pager_clip(address, bytes, &range))
        return;
    pager_check_not_raw_fork();
    uint64_t mask = pager_enter();
    struct chunk *last = chunk_at(table, range.start + range.bytes - 1);
    bool may_be_guard = last->region_pages && range.bytes < CHUNK_BYTES;
    EACH_CHUNK (table, chunk, range) {
        if (chunk->region_pages || (unused_too && heap_chunk_is_free(chunk)))
            release_to_kernel(chunk);
    }
    for (size_t i = 1;
         may_be_guard && i <= STACK_REACH_BYTES / CHUNK_BYTES && continues_region(last + i); i++)
        release_to_kernel(last + i);
    pager_leave(mask);
    pager_make_unevictable(address, bytes); /* blocks from malloc stay ours */
}

/* Returns whether the kernel has to do it. */
static bool unmap_part(struct chunk *chunk, struct span part)
{
    size_t from = (size_t)(part.start - chunk_span(table, chunk).start) / PAGE_BYTES;
    size_t to = from + part.bytes / PAGE_BYTES;
    if (from >= chunk->region_pages)
        return chunk->kernel_owned;
    if (to < chunk->region_pages) {
        release_to_kernel(chunk);
        return true;
    }
    chunk->region_pages = (uint16_t)from;
    if (from == 0)
        heap_free_chunk(chunk);
    return false;
}

void pager_unmap(void *address, size_t bytes)
{
    char *start = address;
    struct span range;
    bytes = round_up(bytes, PAGE_BYTES);
    if (!pager_clip(address, bytes, &range)) {
        sys_unmap(address, bytes);
        return;
    }
    if (start < range.start)
        sys_unmap(start, (size_t)(range.start - start));
    if (start + bytes > range.start + range.bytes)
        sys_unmap(range.start + range.bytes, (size_t)(start + bytes - range.start) - range.bytes);
    pager_check_not_raw_fork();
    uint64_t mask = pager_enter();
    EACH_CHUNK (table, chunk, range) {
        struct span part = chunk_overlap(table, chunk, range);
        if (unmap_part(chunk, part))
            sys_unmap(part.start, part.bytes);
    }
    pager_leave(mask);
}

bool pager_is_region(const void *address, size_t bytes)
{
    struct span range;
    if (!pager_clip(address, bytes, &range) || range.bytes != bytes)
        return false;
    bool whole = true;
    uint64_t mask = pager_enter();
    EACH_CHUNK (table, chunk, range) {
        struct span part = chunk_overlap(table, chunk, range);
        whole &= part.start + part.bytes <=
                 chunk_span(table, chunk).start + chunk->region_pages * PAGE_BYTES;
    }
    pager_leave(mask);
    return whole;
}

bool pager_extend(void *region, size_t bytes, size_t new_bytes)
{
    char *end = (char *)region + bytes;
    struct chunk *last = chunk_at(table, end - 1);
    char *chunk_end = chunk_span(table, last).start + CHUNK_BYTES;
    size_t slack = min_u64((size_t)(chunk_end - end), new_bytes - bytes);
    uint64_t mask = pager_enter();
    bool extended = end == chunk_span(table, last).start + last->region_pages * PAGE_BYTES &&
                    (bytes + slack == new_bytes ||
                     heap_add_zeroed_chunks(chunk_end, new_bytes - bytes - slack));
    if (extended)
        label((struct span){end, new_bytes - bytes});
    pager_leave(mask);
    if (extended)
        pager_zero(end, slack); /* the job may have had these pages before */
    return extended;
}

void pager_copy_region(void *target, const void *region, size_t bytes)
{
    static const char zeros[PAGE_BYTES];
    struct span source = {(char *)region, bytes};
    EACH_CHUNK (table, chunk, source) {
        struct span part = chunk_overlap(table, chunk, source);
        uint64_t mask = pager_enter();
        bool untouched = chunk->region_pages && chunk_is_blank(table, chunk);
        pager_leave(mask);
        for (char *page = part.start; !untouched && page < part.start + part.bytes;
             page += PAGE_BYTES)
            if (memcmp(page, zeros, PAGE_BYTES) != 0)
                memcpy((char *)target + (page - source.start), page, PAGE_BYTES);
    }
}
