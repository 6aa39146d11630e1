/*
 * The pager's real policy, over a model of its mechanism: a page table with no memory behind it, a
 * clock that the caller advances, and a disk that does one transfer at a time. For the policy's
 * unit tests and for the replay. Addresses are offsets, from 0 to the size given at the start.
 */
#pragma once

#include "runtime/pager/policy/policy.h"

struct model_pager {
    struct policy policy; /* first, so that the hooks find the rest */
    struct page_table table;
    uint64_t now;
    uint64_t disk_rate;      /* bytes a second */
    struct unit *in_flight;  /* being read ahead or written; or NULL */
    uint64_t disk_free_at;   /* when that ends */
    uint64_t written, read;  /* bytes */
    uint64_t faults, waited; /* the second in nanoseconds */
};

/* The limit starts as `ram`; set `policy.limit` to change it. */
struct model_pager *model_create(uint64_t address_bytes, uint64_t ram, uint64_t disk_rate);
void model_destroy(struct model_pager *model);

static inline char *model_address(const struct model_pager *model, uint64_t offset)
{
    return model->table.base + offset;
}

/* What the heap does for a block: to each of its chunks, and then to its header. */
void model_set_chunk(struct model_pager *model, uint64_t offset, uint64_t live_bytes,
                     uint32_t first_chunk);
void model_begin_block(struct model_pager *model, uint64_t offset, uint64_t bytes, uint32_t site);
void model_resize_block(struct model_pager *model, uint64_t offset, uint64_t bytes);

/* The job uses one byte, and waits if it must. */
void model_access(struct model_pager *model, uint64_t offset, bool is_write);
/* The job computes for so long, while the workers read ahead and write behind. */
void model_compute(struct model_pager *model, uint64_t nanoseconds);
