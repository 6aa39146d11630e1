#include "runtime/pager/trace.h"

#include "base/descriptor.h"
#include "runtime/pager/stall.h"
#include "runtime/pager/state.h"

#include <fcntl.h>

static struct descriptor file;

void trace_note(enum trace_kind kind, struct span range, uint64_t detail)
{
    if (!descriptor_is_open(&file))
        return;
    uint64_t offset = range.start ? (uint64_t)(range.start - table->base) : 0;
    struct trace_event event = {kind, sys_now(), stall_total(), offset, range.bytes, detail};
    DESCRIPTOR_CALL(&file, SYS_write, &event, sizeof event);
}

void trace_chunk(const struct chunk *chunk)
{
    struct span live = {chunk_span(table, chunk).start, chunk->live_pages * PAGE_BYTES};
    trace_note(TRACE_CHUNK, live, chunk->first);
}

static void describe_blocks(const struct chunk *chunk)
{
    trace_chunk(chunk);
    for (size_t piece = 0; piece < CHUNK_PIECES; piece++) {
        const struct unit *header = chunk_units(table, chunk) + piece;
        if (header->block_pages)
            trace_note(TRACE_RESIZE, block_of(table, header), 0);
    }
}

void trace_start(void)
{
    static const enum unit_state coldest_first[] = {UNIT_CLEAN, UNIT_WRITEBACK, UNIT_DIRTY,
                                                    UNIT_ACTIVE, UNIT_DEMAND_ZERO};
    static bool has_tried;
    if (has_tried || !*job->settings.trace)
        return;
    has_tried = true;
    if (descriptor_adopt(&file, SYS(SYS_openat, AT_FDCWD, job->settings.trace,
                                    O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) != 0)
        return;
    trace_note(TRACE_START, (struct span){table->base, table->chunk_count * CHUNK_BYTES},
               job->settings.ram);
    trace_note(TRACE_LIMIT, (struct span){0}, limit_bytes(policy));
    for (uint32_t i = 0; i < table->chunk_count; i++)
        if (table->chunks[i].live_pages)
            describe_blocks(&table->chunks[i]);
    for (size_t i = 0; i < COUNT_OF(coldest_first); i++)
        EACH_IN_STATE (table, unit, coldest_first[i])
            trace_note(TRACE_WRITE, unit_span(table, unit), 0);
}

void trace_after_fork_in_child(void)
{
    descriptor_close(&file);
}
