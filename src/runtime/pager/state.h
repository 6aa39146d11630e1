/*
 * The pager's state, shared by the files of this folder.
 *
 * Blocks lie in one reserved range, divided into 2 MiB chunks of 32 pieces. A chunk is paged in
 * units of 1, 4 or 32 pieces (its grain), and a frame is the memory behind one unit. A frame is
 * either mapped, at the unit's address, or parked at an address that the job never sees.
 *
 *              fault                 ages               worker             frame needed
 *    ABSENT ----------> LOADING -> ACTIVE ---> DIRTY --> WRITEBACK --> CLEAN ------------> ABSENT
 *      |                   ^  |      ^ |  '------(not written to)-----^ |
 *      '--> PREFETCH_QUEUED --------'  v      | '--> FREE_MAPPED: freed, and reused where it is or
 * moved (read-ahead)      PREFETCHED ---'      a fault takes DIRTY and CLEAN back to ACTIVE
 *
 * Invariants, checked in debug builds by units.c:
 *  1. All of this is guarded by `pager.lock`, and its holder has signals blocked.
 *  2. The holder never touches a block, calls malloc, or waits for anything but the store's lock.
 *     So serving a fault depends on nothing that a faulting thread could own.
 *  3. A LOADING or WRITEBACK unit, with its frame and its `stored` entries, belongs to the thread
 *     that made it so, which works on it without the lock. Everyone else waits.
 *  4. A unit is writable by the job only while it is `dirty`, and a dirty unit has nothing stored.
 *  5. A frame is dropped only from CLEAN or PREFETCHED, or because its contents have been freed.
 *  6. A chunk's grain changes only while all its units are ABSENT.
 *  7. Nothing in a held or pinned chunk leaves the job's view.
 *  8. A ceded chunk has no blocks and no units, and its mapping is never changed again.
 */
#pragma once

#include "base/extent_map.h"
#include "base/lock.h"
#include "base/sys.h"
#include "runtime/pager/backend/backend.h"
#include "runtime/pager/pager.h"
#include "runtime/store/store.h"
#include "runtime/store/workers.h"

#define CHUNK_BYTES (2 * MIB)

enum {
    CHUNK_PIECES = CHUNK_BYTES / PIECE_BYTES,
    CHUNK_PAGES = CHUNK_BYTES / PAGE_BYTES,
};

enum unit_size { UNIT_SIZE_HUGE, UNIT_SIZE_MEDIUM, UNIT_SIZE_SMALL, UNIT_SIZES };

enum unit_state {
    UNIT_ABSENT,      /* no frame: the store has the contents, or there are none yet */
    UNIT_DEMAND_ZERO, /* accessible and paid for, but the kernel supplies the memory when touched */
    UNIT_ACTIVE,      /* mapped */
    UNIT_FREE_MAPPED, /* mapped, but part of no block */
    UNIT_DIRTY,       /* parked; may differ from the store */
    UNIT_CLEAN,       /* parked; the store has the same */
    UNIT_PREFETCHED,  /* CLEAN, read ahead and not used yet */
    UNIT_PREFETCH_QUEUED, /* ABSENT, and queued to be read ahead */
    UNIT_LOADING,
    UNIT_WRITEBACK,
    UNIT_STATES
};

/* A parked frame, or a place to park one. */
struct frame {
    uint32_t slot;
    uint8_t unit_size;
    bool fresh;    /* has no memory yet */
    bool not_huge; /* may have lost its huge page, so is not worth recycling */
};

/* There is one for each piece. Apart from the block's fields, only a unit's first is used. */
struct unit {
    uint32_t previous, next; /* in its state's queue */
    uint32_t slot;           /* of its parked frame */
    uint32_t block_pages;    /* the size of the block that starts in this piece, if one does */
    uint32_t forecast_id;    /* the forecast's name for that block */
    uint32_t entered;        /* pattern.c's clock when it was last brought in for use */
    uint32_t fetched;        /* the same when it was last read ahead */
    uint32_t entry_offset;   /* where the job touched it then */
    uint32_t evicted_at;     /* seconds on the monotonic clock at its last eviction, or 0 */
    uint16_t version;
    uint8_t state;
    uint8_t run;              /* how many units the job had gone through when it entered this one */
    uint8_t block_offset : 4; /* pages before that block's start */
    bool dirty : 1;
    bool not_huge : 1;
};

struct chunk {
    uint32_t holds;
    uint32_t first;         /* the chunk in which its block starts, for a block of whole chunks */
    uint32_t seen_in_round; /* foresight.c's, as is the next */
    uint8_t ticks_away;
    uint16_t live_pages;   /* that belong to blocks */
    uint16_t episode;      /* of thrashing, in which it last came back */
    uint16_t region_pages; /* that the job has mapped, if the chunk is part of a region */
    uint8_t present;       /* units that are not ABSENT */
    uint8_t unit_size;
    atomic_bool unevictable;  /* also read without the lock: once set, it stays while blocks live */
    atomic_bool kernel_owned; /* also read without the lock, and never cleared */
    bool zeroed : 1;          /* pieces with nothing stored must read as zeros */
    bool needs_remap : 1;     /* its mapping must be reset before it is used afresh */
};

/* Oldest first. `first` and `last` mean nothing while `bytes` is 0. */
struct queue {
    uint32_t first, last;
    uint64_t bytes;
};

extern struct pager {
    struct lock start_lock; /* serialises starting the pager and its threads with forks */
    struct lock lock;
    struct condvar changed; /* a LOADING or WRITEBACK unit has moved on, or memory has been freed */
    const struct fault_backend *backend;
    struct workers workers;
    bool has_threads;
    bool disabled;
    bool near_map_limit; /* near the kernel's limit on mappings */
    bool forking;        /* no new transfer may start */

    char *base;
    uint32_t chunk_count;
    struct chunk *chunks;
    struct unit *units;
    struct stored *stored;
    struct queue queues[UNIT_STATES];

    uint64_t holds;     /* summed over the chunks */
    uint64_t moves;     /* frames mapped so far */
    uint64_t allocated; /* bytes in blocks */
    uint64_t framed;    /* bytes in frames, wherever they are */
    uint64_t filling;   /* the part of `framed` that LOADING units have */
    uint64_t unfilled;  /* the part of `framed` that is still fresh */
} pager;

static inline uint32_t unit_size_pieces(enum unit_size unit_size)
{
    return unit_size == UNIT_SIZE_HUGE ? CHUNK_PIECES : unit_size == UNIT_SIZE_MEDIUM ? 4 : 1;
}

static inline size_t unit_size_bytes(enum unit_size unit_size)
{
    return (size_t)unit_size_pieces(unit_size) * PIECE_BYTES;
}

static inline uint64_t bytes_in(enum unit_state state)
{
    return pager.queues[state].bytes;
}

/* The part of a range that lies in ours; false if there is none. Needs no lock. */
static inline bool pager_clip(const void *address, size_t bytes, struct span *range)
{
    size_t our_bytes = pager_range.bytes;
    uintptr_t ours = (uintptr_t)pager_range.start;
    uintptr_t start = max_u64((uintptr_t)address, ours);
    size_t left = sub_sat(bytes, start - (uintptr_t)address);
    *range = (struct span){(char *)start, min_u64(left, sub_sat(ours + our_bytes, start))};
    return range->bytes > 0;
}

static inline struct chunk *chunk_at(const char *address)
{
    return &pager.chunks[(size_t)(address - pager.base) / CHUNK_BYTES];
}

static inline struct span chunk_span(const struct chunk *chunk)
{
    return (struct span){pager.base + (size_t)(chunk - pager.chunks) * CHUNK_BYTES, CHUNK_BYTES};
}

static inline struct span chunk_overlap(const struct chunk *chunk, struct span range)
{
    struct span all = chunk_span(chunk);
    char *start = range.start > all.start ? range.start : all.start;
    size_t to_end = min_u64((size_t)(range.start + range.bytes - start),
                            (size_t)(all.start + all.bytes - start));
    return (struct span){start, to_end};
}

static inline struct unit *chunk_units(const struct chunk *chunk)
{
    return &pager.units[(chunk - pager.chunks) * CHUNK_PIECES];
}

static inline bool chunk_is_held(const struct chunk *chunk)
{
    return chunk->holds || chunk->unevictable;
}

#define EACH_UNIT(unit, chunk)                                                                     \
    for (struct unit *unit = chunk_units(chunk); unit < chunk_units(chunk) + CHUNK_PIECES;         \
         unit += unit_size_pieces((chunk)->unit_size))

#define EACH_CHUNK(each, span)                                                                     \
    for (struct chunk *each = chunk_at((span).start);                                              \
         each <= chunk_at((span).start + (span).bytes - 1); each++)

static inline struct unit *piece_at(const char *address)
{
    return &pager.units[(size_t)(address - pager.base) / PIECE_BYTES];
}

static inline struct unit *unit_at(const char *address)
{
    size_t piece = (size_t)(address - pager.base) / PIECE_BYTES;
    return &pager.units[piece - piece % unit_size_pieces(chunk_at(address)->unit_size)];
}

static inline struct chunk *unit_chunk(const struct unit *unit)
{
    return &pager.chunks[(unit - pager.units) / CHUNK_PIECES];
}

static inline struct span unit_span(const struct unit *unit)
{
    return (struct span){pager.base + (size_t)(unit - pager.units) * PIECE_BYTES,
                         unit_size_bytes(unit_chunk(unit)->unit_size)};
}

static inline uint32_t unit_pieces(const struct unit *unit)
{
    return unit_size_pieces(unit_chunk(unit)->unit_size);
}

static inline struct stored *unit_stored(const struct unit *unit)
{
    return &pager.stored[unit - pager.units];
}

static inline bool unit_has_stored_data(const struct unit *unit)
{
    return store_holds_data(unit_stored(unit), unit_pieces(unit));
}

/* It has no contents, in RAM or on the disk. */
static inline bool chunk_is_blank(const struct chunk *chunk)
{
    return !chunk->present && !store_holds_data(unit_stored(chunk_units(chunk)), CHUNK_PIECES);
}

static inline bool unit_is_busy(const struct unit *unit)
{
    return unit->state == UNIT_LOADING || unit->state == UNIT_WRITEBACK;
}

static inline struct frame unit_frame(const struct unit *unit)
{
    return (struct frame){unit->slot, unit_chunk(unit)->unit_size, false, unit->not_huge};
}

/* The oldest and the newest unit in a state, or NULL. */
static inline struct unit *oldest(enum unit_state state)
{
    return bytes_in(state) ? &pager.units[pager.queues[state].first] : NULL;
}

static inline struct unit *newest(enum unit_state state)
{
    return bytes_in(state) ? &pager.units[pager.queues[state].last] : NULL;
}

/* Oldest first. The loop must not move any unit. */
#define EACH_IN_STATE(unit, state)                                                                 \
    for (struct unit *unit = oldest(state); unit;                                                  \
         unit = unit == newest(state) ? NULL : &pager.units[unit->next])

/* Takes the lock from the job's own threads, whose signals are open. */
static inline uint64_t pager_enter(void)
{
    uint64_t mask = sys_block_signals();
    lock_acquire(&pager.lock);
    return mask;
}

static inline void pager_leave(uint64_t mask)
{
    lock_release(&pager.lock);
    sys_set_signal_mask(mask);
}

/* The job's data is at stake if a mapping call fails, and there is nobody to return an error to. */
static inline void must_map(int error)
{
    if (error)
        stop_job(STOP_MAPPING_FAILED, (uint64_t)-error);
}
