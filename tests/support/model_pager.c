#include "support/model_pager.h"

#include "runtime/pager/table/blocks.h"

#include <stdlib.h>

/* Never accessed. It is not 0, since a NULL block is one that the forecast does not know. */
#define BASE ((char *)GIB)

static uint64_t read_clock(const struct policy *policy)
{
    return ((const struct model_pager *)policy)->now;
}

static bool deactivate(struct policy *policy, struct unit *unit)
{
    CHECK(unit->state == UNIT_ACTIVE && !chunk_is_held(unit_chunk(policy->table, unit)));
    unit_move(policy->table, unit, unit->dirty ? UNIT_DIRTY : UNIT_CLEAN);
    return true;
}

static void evict(struct policy *policy, struct unit *unit)
{
    CHECK(!unit->dirty && (unit->state == UNIT_CLEAN || unit->state == UNIT_PREFETCHED));
    policy->table->framed -= unit_span(policy->table, unit).bytes;
    unit_move(policy->table, unit, UNIT_ABSENT);
}

static void note_pressure(struct policy *policy)
{
    (void)policy;
}

struct model_pager *model_create(uint64_t address_bytes, uint64_t ram, uint64_t disk_rate)
{
    static const struct policy_hooks hooks = {read_clock, deactivate, evict, note_pressure};
    struct model_pager *model = calloc(1, sizeof *model);
    CHECK(model && page_table_init(&model->table, BASE, address_bytes));
    model->now = SECOND;
    model->disk_rate = disk_rate;
    model->policy.table = &model->table;
    model->policy.limit = ram;
    policy_init(&model->policy, &hooks, ram);
    return model;
}

void model_destroy(struct model_pager *model)
{
    policy_destroy(&model->policy);
    page_table_destroy(&model->table);
    free(model);
}

static void set_stored(const struct page_table *table, const struct unit *unit, bool is_stored)
{
    for (size_t piece = 0; piece < unit_pieces(table, unit); piece++)
        unit_stored(table, unit)[piece].extent.sectors = is_stored;
}

static bool evict_until_room(struct policy *policy, uint64_t bytes)
{
    while (limit_used(policy) + bytes > limit_bytes(policy))
        if (!eviction_evict(policy, eviction_victim(policy)))
            return false;
    return true;
}

static uint64_t transfer_time(const struct model_pager *model, const struct unit *unit)
{
    return unit_span(&model->table, unit).bytes * SECOND / model->disk_rate;
}

/* What a worker does: a read if there is a frame for it, and otherwise a write. */
static bool start_transfer(struct model_pager *model)
{
    struct policy *policy = &model->policy;
    policy_refresh(policy);
    struct unit *unit = policy_next_prefetch(policy);
    if (unit && evict_until_room(policy, unit_span(&model->table, unit).bytes)) {
        model->table.framed += unit_span(&model->table, unit).bytes;
        policy_begin_prefetch(policy, unit);
    } else if ((unit = eviction_next_write(policy))) {
        unit_move(&model->table, unit, UNIT_WRITEBACK);
    } else {
        return false;
    }
    model->in_flight = unit;
    model->disk_free_at = model->now + transfer_time(model, unit);
    return true;
}

static void finish_transfer(struct model_pager *model)
{
    struct unit *unit = model->in_flight;
    model->in_flight = NULL;
    model->now = model->disk_free_at;
    if (unit->state == UNIT_LOADING) {
        model->read += unit_span(&model->table, unit).bytes;
        policy_end_prefetch(&model->policy, unit);
    } else {
        model->written += unit_span(&model->table, unit).bytes;
        unit->dirty = false;
        set_stored(&model->table, unit, true);
        unit_move(&model->table, unit, UNIT_CLEAN);
    }
}

void model_compute(struct model_pager *model, uint64_t nanoseconds)
{
    uint64_t until = model->now + nanoseconds;
    policy_refresh(&model->policy); /* there are several workers, so one is always free for this */
    evict_until_room(&model->policy, 0);
    while ((model->in_flight || start_transfer(model)) && model->disk_free_at <= until)
        finish_transfer(model);
    model->now = until;
}

static void wait_for_disk(struct model_pager *model)
{
    if (!model->in_flight)
        return;
    model->waited += model->disk_free_at - model->now;
    finish_transfer(model);
}

/* As make_way in runtime/pager/reclaim.c. */
static bool make_way(struct model_pager *model)
{
    struct policy *policy = &model->policy;
    if (!bytes_in(&model->table, UNIT_DIRTY) && !bytes_in(&model->table, UNIT_WRITEBACK)) {
        if (eviction_deactivate_oldest(policy))
            return true;
        wait_for_disk(model);
        return eviction_evict(policy, oldest(&model->table, UNIT_PREFETCHED));
    }
    policy->starving++;
    eviction_note_pressure(policy, 0);
    /* A policy that left a starving thread with nothing to wait for would hang the job. */
    CHECK(model->in_flight || start_transfer(model) || bytes_in(&model->table, UNIT_CLEAN));
    wait_for_disk(model);
    policy->starving--;
    return true;
}

static void load(struct model_pager *model, struct unit *unit)
{
    uint64_t bytes = unit_span(&model->table, unit).bytes;
    unit_move(&model->table, unit, UNIT_LOADING);
    while (!evict_until_room(&model->policy, bytes) && make_way(model))
        continue;
    model->table.framed += bytes;
    unit->dirty = !unit_has_stored_data(&model->table, unit);
    if (unit->dirty)
        return;
    wait_for_disk(model);
    model->read += bytes;
    model->waited += transfer_time(model, unit);
    model->now += transfer_time(model, unit);
}

void model_access(struct model_pager *model, uint64_t offset, bool is_write)
{
    const char *address = model_address(model, offset);
    if (!chunk_at(&model->table, address)->live_pages)
        return;
    if (unit_is_busy(unit_at(&model->table, address)))
        wait_for_disk(model);
    struct unit *unit = policy_note_fault(&model->policy, address).unit;
    if (unit->state == UNIT_ABSENT || unit->state == UNIT_PREFETCH_QUEUED)
        load(model, unit);
    if (unit->state != UNIT_ACTIVE) {
        model->faults++;
        unit_move(&model->table, unit, UNIT_ACTIVE);
    }
    if (is_write) {
        unit->dirty = true;
        set_stored(&model->table, unit, false);
    }
}

static void free_chunk(struct model_pager *model, struct chunk *chunk)
{
    struct page_table *table = &model->table;
    if (model->in_flight && unit_chunk(table, model->in_flight) == chunk)
        wait_for_disk(model);
    EACH_UNIT (table, unit, chunk) {
        if (unit->state != UNIT_ABSENT && unit->state != UNIT_PREFETCH_QUEUED)
            table->framed -= unit_span(table, unit).bytes;
        if (unit->state != UNIT_ABSENT)
            unit_move(table, unit, UNIT_ABSENT);
        set_stored(table, unit, false);
    }
    chunk_forget_history(table, chunk);
}

void model_set_chunk(struct model_pager *model, uint64_t offset, uint64_t live_bytes,
                     uint32_t first_chunk)
{
    struct chunk *chunk = chunk_at(&model->table, model_address(model, offset));
    model->table.allocated += live_bytes - chunk->live_pages * PAGE_BYTES;
    chunk->live_pages = (uint16_t)(live_bytes / PAGE_BYTES);
    chunk->first = first_chunk;
    if (!live_bytes)
        free_chunk(model, chunk);
}

void model_begin_block(struct model_pager *model, uint64_t offset, uint64_t bytes, uint32_t site)
{
    struct span block = {model_address(model, offset), bytes};
    block_record(&model->table, block);
    policy_note_allocation(&model->policy, block, site);
}

void model_resize_block(struct model_pager *model, uint64_t offset, uint64_t bytes)
{
    sampler_note_free(&model->policy, model_address(model, offset));
    block_record(&model->table, (struct span){model_address(model, offset), bytes});
}
