/*
 * The copy primitive: all that differs between offloading from a GPU and from the CPU. A stream is
 * the framework's own handle, or one of the mover's two.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef void *stream_t;
typedef void *mark_t; /* a point in a stream; NULL is a point long past */

/* The framework's figures for the memory that tensors are offloaded from. */
struct usage {
    uint64_t used, reserved;
    uint64_t highest;  /* since the last observation; 0 if that is not known */
    uint64_t stranded; /* free bytes of its cache that must be taken for used */
    uint64_t missed;   /* by requests that have not fitted, so far */
    uint64_t stranded_at_miss;
};

struct mover {
    const struct mover_operations *does;
    stream_t outward, inward;
    uint64_t most_staging; /* bytes of staging memory that are worth having */
    bool counts_tensors; /* `used` rises with each one, which a process's resident size need not */
};

struct slab {
    char *start;
    uint64_t bytes;
    bool unseen;
};

/* Of --ram, which offloaded bytes leave for the job to grow into. */
enum { RAM_SLACK_FRACTION = 8 };

enum staging_result { STAGING_MADE, STAGING_NO_RAM, STAGING_NO_PINNING };

/* Safe from any thread. Those that return bool give false if the device has failed. */
struct mover_operations {
    /* Completes `usage` where the framework has no figures, and returns what `used` may come to. */
    uint64_t (*measure)(struct mover *mover, struct usage *usage);

    /* Whether the range is in the next tier already, so that offloading it would gain nothing. */
    bool (*is_offloaded)(struct mover *mover, uint64_t address, uint64_t bytes);

    /* Whether the framework should flush its cache now. */
    bool (*wants_flush)(struct mover *mover);

    /* Whether work put into the stream would be recorded, and not run. */
    bool (*is_capturing)(struct mover *mover, stream_t stream);

    bool (*copy)(struct mover *mover, uint64_t to, uint64_t from, size_t bytes, stream_t stream);

    bool (*mark)(struct mover *mover, stream_t stream, mark_t *mark);
    void (*unmark)(struct mover *mover, mark_t mark);
    bool (*has_passed)(struct mover *mover, mark_t mark);

    /* The calling thread waits for the mark; or, later work in `stream` does. */
    bool (*wait)(struct mover *mover, mark_t mark);
    bool (*hold_back)(struct mover *mover, stream_t stream, mark_t mark);

    enum staging_result (*make_slab)(struct mover *mover, struct slab *slab);
    void (*free_slab)(struct mover *mover, struct slab slab);
};

/* How a GPU's framework gets its memory, and so where its figures come from. */
enum allocator { ALLOCATOR_CACHING, ALLOCATOR_POOL };

/* NULL on failure. Movers last as long as the process. */
struct mover *mover_for_cpu(uint64_t budget);
struct mover *mover_for_gpu(int ordinal, enum allocator allocator);

/* Whether a mover for that device would need none of the framework's figures. */
bool mover_hears_gpu(int ordinal, enum allocator allocator);
