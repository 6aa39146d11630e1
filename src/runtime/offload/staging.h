/*
 * Where an offloaded tensor's bytes are. They arrive in pinned staging memory, in parts. When that
 * cannot grow, the oldest parts move on: to ordinary RAM if only pinning is short, and else to the
 * store.
 *
 * Invariants, and what checks them:
 *  1. `lock` guards everything. A `busy` part belongs to the thread that is moving it, unlocked.
 *     [begin_move; TSan]
 *  2. A part leaves staging only after the copy that filled it has finished.
 *     [test_offload_protocol.c]
 *  3. A little staging always stays free of parts, so that any part can come back. [the same]
 *
 * Calls on one `struct copy` must not overlap. Functions return 0 or -errno; -ENODEV is a failure
 * of the device.
 */
#pragma once

#include "runtime/offload/slab_pool.h"
#include "runtime/store/workers.h"

TAILQ_HEAD(part_list, part);

struct copy {
    struct part *parts;
};

struct staging {
    struct workers workers; /* first, so that their task finds the rest */
    bool has_workers;
    int workers_error, drain_error;
    struct lock lock;
    struct condvar moved;
    struct copy_backend *backend;
    struct slab_pool pool;
    struct part_list staged; /* oldest first */
    struct part_list wanted; /* to be staged again, soonest first */
    uint64_t draining_bytes; /* busy on their way out of staging */
    unsigned busy_parts;
    bool filling; /* more is expected, so workers should make room */
};

void staging_init(struct staging *staging, struct copy_backend *backend);

/* Queues the copies on the back end's outward stream. After a failure nothing is kept. */
int staging_put(struct staging *staging, struct copy *copy, uint64_t address, uint64_t bytes);

/* Queues the copies on its inward stream. The outward ones must have finished. */
int staging_get(struct staging *staging, struct copy *copy, uint64_t address);

/* staging_get is coming, so workers stage what has moved on. */
void staging_expect(struct staging *staging, struct copy *copy);

void staging_discard(struct staging *staging, struct copy *copy);
void staging_trim(struct staging *staging);
uint64_t staging_bytes(struct staging *staging);
