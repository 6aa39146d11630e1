/*
 * Predicts what a job will do next with its memory, by history replay: it keeps a log of
 * allocations, touches and frees, finds the place in the log that the job is repeating, and reads
 * on from there. Each new block is the successor of the one that was allocated at that place, and
 * is expected to share its fate, scaled to its own size.
 *
 * For example, the last step allocated `a` and `b`, at the sites S1 and S2 in the code, and used a
 * weight `w`. Now the job has got as far as the caret, with a batch of twice the size:
 *
 *     logged:  allocate a at S1 (1 MiB), touch w, touch a,
 *              allocate b at S2 (1 MiB), touch b, touch a, free a, free b
 *     now:     allocate A at S1 (2 MiB), touch w, touch A, ^
 *
 * The sites, and not the sizes or addresses, show that A succeeds a. The forecast is the rest of
 * the log in today's names: a new block of b's size is filled, all 2 MiB of A are touched, and A is
 * freed. Touches that come as foreseen raise the forecast's trust in its place, and others lower
 * it. Without enough trust, which takes some dozens of touches to earn, it says nothing.
 *
 * sequence_match.h finds the place: from the allocations' sites or, for a job that allocates once
 * and for all, from the touches themselves. The caller locks. Nothing here allocates after
 * forecast_create, so it is safe in a signal handler.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct forecast;

/* 0 stands for a block that is not followed, and is accepted everywhere. */
typedef uint32_t forecast_block;

/*
 * Remembers `events`, a power of two that must exceed those of one step. Touches are told apart to
 * the nearest `stripe_bytes`. NULL if there is no memory.
 */
struct forecast *forecast_create(uint32_t events, uint64_t stripe_bytes);
void forecast_destroy(struct forecast *forecast);

/* `site` is the same wherever the same code allocates. `owner` is the caller's name for it. */
forecast_block forecast_allocate(struct forecast *forecast, uint32_t site, uint64_t bytes,
                                 void *owner);

/* For a block that was allocated while nobody was looking. */
forecast_block forecast_adopt(struct forecast *forecast, uint64_t bytes, void *owner);

void forecast_touch(struct forecast *forecast, forecast_block block, uint64_t offset);
void forecast_free(struct forecast *forecast, forecast_block block);

/* A hint, which may be left out: a step ends here. */
void forecast_end_step(struct forecast *forecast);

/* Touches go unreported from here on, so nothing can be foreseen beyond this point. */
void forecast_note_gap(struct forecast *forecast);

struct prediction {
    bool is_free;           /* or else a touch */
    bool in_next_step;      /* where that can be told */
    void *owner;            /* NULL for a block that is yet to be allocated */
    uint64_t offset, bytes; /* for such a block: what is touched for the first time, or freed */
};

/* What comes next, in order, for at most one step. Returns 0 if it has lately been wrong. */
size_t forecast_predict(struct forecast *forecast, struct prediction *predictions, size_t most);
