#include "runtime/offload/staging.h"

#include "base/sys.h"
#include "job/job.h"
#include "runtime/pager/pager.h"
#include "runtime/store/store.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_PART_PIECES = 128, READY_FRACTION = 4 };

#define RETURN_PATH_BYTES (512 * KIB)

/* It is in staging, or further down, or both. */
struct part {
    struct part *next_in_copy;
    struct part_list *list;
    struct part *previous, *next;
    uint64_t offset, bytes;
    uint32_t pieces;
    bool busy;
    struct buffer buffer;
    mark_t last_use; /* of `buffer`, by a copy */
    char *pageable;
    struct stored *stored;
};

static void unlist(struct part *part)
{
    if (!part->list)
        return;
    *(part->previous ? &part->previous->next : &part->list->first) = part->next;
    *(part->next ? &part->next->previous : &part->list->last) = part->previous;
    part->list = NULL;
}

static void append(struct part_list *list, struct part *part)
{
    unlist(part);
    part->list = list;
    part->previous = list->last;
    part->next = NULL;
    *(list->last ? &list->last->next : &list->first) = part;
    list->last = part;
}

static uint64_t padded_bytes(const struct part *part)
{
    return (uint64_t)part->pieces * PIECE_BYTES;
}

static void begin_move(struct tiers *tiers, struct part *part)
{
    unlist(part);
    part->busy = true;
    tiers->busy_parts++;
    pthread_mutex_unlock(&tiers->lock);
}

static void end_move(struct tiers *tiers, struct part *part)
{
    pthread_mutex_lock(&tiers->lock);
    part->busy = false;
    tiers->busy_parts--;
    pthread_cond_broadcast(&tiers->moved);
}

static void release_stored(struct part *part)
{
    uint64_t mask = sys_block_signals();
    for (uint32_t done = 0; part->stored && done < part->pieces; done += STORE_MAX_PIECES)
        store_release(part->stored + done, min_u64(STORE_MAX_PIECES, part->pieces - done));
    sys_set_signal_mask(mask);
    free(part->stored);
    part->stored = NULL;
}

static int write_to_store(struct part *part, void *scratch)
{
    part->stored = calloc(part->pieces, sizeof *part->stored);
    int error = part->stored ? 0 : -ENOMEM;
    for (uint32_t done = 0; done < part->pieces && !error; done += STORE_MAX_PIECES)
        error = store_write(part->stored + done, min_u64(STORE_MAX_PIECES, part->pieces - done),
                            part->buffer.start + (size_t)done * PIECE_BYTES, scratch);
    if (error)
        release_stored(part);
    else
        record_notice(NOTICE_SPILLING, 0);
    return error;
}

static bool keep_in_pageable_ram(struct part *part)
{
    if (!pager_make_room(padded_bytes(part), job->settings.ram / RAM_SLACK_FRACTION))
        return false;
    part->pageable = sys_table(padded_bytes(part));
    if (part->pageable)
        memcpy(part->pageable, part->buffer.start, padded_bytes(part));
    budget_add_unseen(-(int64_t)padded_bytes(part)); /* RSS shows it now */
    return part->pageable != NULL;
}

/* Moves the oldest staged part on, for a worker. Releases the lock meanwhile. */
static int drain(struct tiers *tiers, void *scratch)
{
    struct part *part = tiers->staged.first;
    bool ram_is_left = tiers->pool.stopped_by == STAGING_NO_PINNING;
    tiers->leaving_bytes += padded_bytes(part);
    begin_move(tiers, part);
    int error = tiers->mover->does->wait(tiers->mover, part->last_use) ? 0 : -ENODEV;
    if (!error && !part->pageable && !part->stored && !(ram_is_left && keep_in_pageable_ram(part)))
        error = write_to_store(part, scratch);
    end_move(tiers, part);
    tiers->leaving_bytes -= padded_bytes(part);
    if (error) {
        append(&tiers->staged, part);
        return error;
    }
    tiers->mover->does->unmark(tiers->mover, part->last_use);
    pool_retire(&tiers->pool, part->buffer, NULL);
    part->buffer = (struct buffer){0};
    part->last_use = NULL;
    return 0;
}

/* Fills `buffer` with the part's pieces from number `first` on. */
static int load(const struct part *part, uint32_t first, struct buffer buffer)
{
    if (part->pageable) {
        memcpy(buffer.start, part->pageable + (size_t)first * PIECE_BYTES,
               (size_t)buffer.pieces * PIECE_BYTES);
        return 0;
    }
    int error = 0;
    for (uint32_t done = 0; done < buffer.pieces && !error; done += STORE_MAX_PIECES)
        error =
            store_read(part->stored + first + done, min_u64(STORE_MAX_PIECES, buffer.pieces - done),
                       buffer.start + (size_t)done * PIECE_BYTES);
    return error;
}

static bool stage_wanted(struct tiers *tiers)
{
    struct part *part = tiers->wanted.first;
    struct buffer buffer = pool_take(&tiers->pool, part->pieces, RETURN_PATH_BYTES);
    int error = -ENOMEM;
    if (buffer.pieces == part->pieces) {
        begin_move(tiers, part);
        error = load(part, 0, buffer); /* tiers_get will meet any error again, and report it */
        end_move(tiers, part);
    }
    if (!error) {
        part->buffer = buffer;
        append(&tiers->staged, part);
    } else if (buffer.start) {
        pool_retire(&tiers->pool, buffer, NULL);
    }
    return error != -ENOMEM;
}

static bool should_drain(const struct tiers *tiers)
{
    const struct pool *pool = &tiers->pool;
    uint64_t ready = pool->free_bytes + pool->retired_bytes + tiers->leaving_bytes;
    return tiers->filling && tiers->staged.first && pool->stopped_by != STAGING_MADE &&
           ready < pool->bytes / READY_FRACTION + RETURN_PATH_BYTES;
}

static bool work(struct workers *workers, void *scratch)
{
    struct tiers *tiers = (struct tiers *)workers;
    bool worked = false;
    pthread_mutex_lock(&tiers->lock);
    if (should_drain(tiers)) {
        workers_wake(workers);
        int error = drain(tiers, scratch);
        if (error) {
            tiers->drain_error = error;
            tiers->filling = false;
        }
        worked = true;
    } else if (!tiers->filling && tiers->wanted.first) {
        worked = stage_wanted(tiers);
        if (worked)
            workers_wake(workers);
    }
    pthread_mutex_unlock(&tiers->lock);
    return worked;
}

void tiers_init(struct tiers *tiers, struct mover *mover)
{
    *tiers = (struct tiers){.workers.work = work,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .moved = PTHREAD_COND_INITIALIZER,
                            .mover = mover,
                            .pool.mover = mover};
}

static int wake_workers(struct tiers *tiers)
{
    if (!tiers->has_workers) {
        store_init();
        tiers->has_workers = true;
        tiers->workers_error = workers_start(&tiers->workers);
    }
    workers_wake(&tiers->workers);
    return tiers->workers_error;
}

static int take_for_new_part(struct tiers *tiers, uint64_t bytes, struct buffer *buffer)
{
    struct pool *pool = &tiers->pool;
    for (;;) {
        /* A small pool is a ring: its parts must be small enough to take turns. */
        uint64_t most =
            pool->stopped_by == STAGING_MADE ? UINT64_MAX : pool->bytes / READY_FRACTION;
        uint64_t pieces = round_up(min_u64(bytes, most), PIECE_BYTES) / PIECE_BYTES;
        *buffer = pool_take(pool, (uint32_t)min_u64(pieces, MOST_PART_PIECES), RETURN_PATH_BYTES);
        int error = should_drain(tiers) ? wake_workers(tiers) : 0;
        if (buffer->start)
            return 0;
        if (pool_wait(pool))
            continue;
        if (error || (!tiers->busy_parts && !should_drain(tiers)))
            return error ? error : tiers->drain_error ? tiers->drain_error : -ENOMEM;
        pthread_cond_wait(&tiers->moved, &tiers->lock);
    }
}

static void discard(struct tiers *tiers, struct part *part)
{
    while (part->busy)
        pthread_cond_wait(&tiers->moved, &tiers->lock);
    unlist(part);
    if (part->buffer.start)
        pool_retire(&tiers->pool, part->buffer, part->last_use);
    sys_unmap(part->pageable, padded_bytes(part));
    release_stored(part);
    free(part);
}

void tiers_discard(struct tiers *tiers, struct copy *copy)
{
    pthread_mutex_lock(&tiers->lock);
    while (copy->parts) {
        struct part *part = copy->parts;
        copy->parts = part->next_in_copy;
        discard(tiers, part);
    }
    if (tiers->wanted.first)
        wake_workers(tiers);
    pthread_mutex_unlock(&tiers->lock);
}

/* Copies between a buffer and the device, and marks when the buffer is done with. */
static int transfer(struct mover *mover, uint64_t to, uint64_t from, uint64_t bytes,
                    stream_t stream, mark_t *done)
{
    mover->does->unmark(mover, *done);
    *done = NULL;
    if (!mover->does->copy(mover, to, from, bytes, stream))
        return -ENODEV;
    return mover->does->mark(mover, stream, done) ? 0 : -ENODEV;
}

int tiers_put(struct tiers *tiers, struct copy *copy, uint64_t address, uint64_t bytes)
{
    int error = 0;
    pthread_mutex_lock(&tiers->lock);
    tiers->filling = true;
    tiers->drain_error = 0;
    struct part **link = &copy->parts;
    for (uint64_t offset = 0; offset < bytes && !error;) {
        struct part *part = *link = calloc(1, sizeof *part);
        error = part ? take_for_new_part(tiers, bytes - offset, &part->buffer) : -ENOMEM;
        if (error)
            break;
        link = &part->next_in_copy;
        part->pieces = part->buffer.pieces;
        part->offset = offset;
        part->bytes = min_u64(bytes - offset, padded_bytes(part));
        offset += part->bytes;
        error = transfer(tiers->mover, (uintptr_t)part->buffer.start, address + part->offset,
                         part->bytes, tiers->mover->outward, &part->last_use);
        append(&tiers->staged, part);
    }
    pthread_mutex_unlock(&tiers->lock);
    if (error)
        tiers_discard(tiers, copy);
    return error;
}

/* Brings back a part that is not staged, through whatever buffers there are. */
static int stream_back(struct tiers *tiers, struct part *part, uint64_t address)
{
    int error = 0;
    for (uint32_t done = 0; done < part->pieces && !error;) {
        struct buffer buffer = pool_take(&tiers->pool, part->pieces - done, 0);
        if (!buffer.start) {
            error = pool_wait(&tiers->pool) ? 0 : -ENODEV;
            continue;
        }
        uint64_t began_at = sys_now();
        begin_move(tiers, part);
        error = load(part, done, buffer);
        end_move(tiers, part);
        record_add(TOTAL_WAITED, part->stored ? sys_now() - began_at : 0);

        uint64_t offset = (uint64_t)done * PIECE_BYTES;
        mark_t last_use = NULL;
        if (!error)
            error = transfer(tiers->mover, address + offset, (uintptr_t)buffer.start,
                             min_u64(part->bytes - offset, (uint64_t)buffer.pieces * PIECE_BYTES),
                             tiers->mover->inward, &last_use);
        pool_retire(&tiers->pool, buffer, last_use);
        done += buffer.pieces;
    }
    return error;
}

int tiers_get(struct tiers *tiers, struct copy *copy, uint64_t address)
{
    int error = 0;
    pthread_mutex_lock(&tiers->lock);
    tiers->filling = false;
    for (struct part *part = copy->parts; part && !error; part = part->next_in_copy) {
        while (part->busy)
            pthread_cond_wait(&tiers->moved, &tiers->lock);
        if (part->buffer.start)
            error = transfer(tiers->mover, address + part->offset, (uintptr_t)part->buffer.start,
                             part->bytes, tiers->mover->inward, &part->last_use);
        else
            error = stream_back(tiers, part, address + part->offset);
    }
    pthread_mutex_unlock(&tiers->lock);
    return error;
}

void tiers_expect(struct tiers *tiers, struct copy *copy)
{
    pthread_mutex_lock(&tiers->lock);
    tiers->filling = false;
    for (struct part *part = copy->parts; part; part = part->next_in_copy)
        if (!part->busy && !part->list)
            append(&tiers->wanted, part);
    if (tiers->wanted.first)
        wake_workers(tiers);
    pthread_mutex_unlock(&tiers->lock);
}

void tiers_trim(struct tiers *tiers)
{
    pthread_mutex_lock(&tiers->lock);
    pool_trim(&tiers->pool);
    pthread_mutex_unlock(&tiers->lock);
}

uint64_t tiers_staging_bytes(struct tiers *tiers)
{
    pthread_mutex_lock(&tiers->lock);
    uint64_t bytes = tiers->pool.bytes;
    pthread_mutex_unlock(&tiers->lock);
    return bytes;
}
