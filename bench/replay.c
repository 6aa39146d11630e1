/*
 * replay TRACE [MIB]
 *
 * Replays a trace (see host/trace.h) through an ideal cache of the job's allowance, or of MIB,
 * under three policies. Prints for each step the GiB that they and the real pager moved, before
 * packing.
 */
#include "base/sys.h"
#include "runtime/pager/trace.h"
#include "runtime/predict/forecast.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum policy { LRU, FORECAST, BELADY, PAGER, COLUMNS };

enum { MAX_STEPS = 64, MAX_PREDICTIONS = 2048, MAX_RESIDENT = 1 << 20 };

#define NEVER UINT64_MAX

struct stripe {
    uint64_t bytes;
    uint64_t used_at, due_at, due_in_round;
    uint64_t next_use; /* scratch space of find_next_uses */
    bool resident, dirty, stored;
};

struct block {
    struct stripe *segments;
    size_t count;
    forecast_block followed;
};

struct moment {
    struct trace_event event;
    struct block *block;
    struct stripe *stripe;
    uint64_t next_use;
};

static struct moment *moments;
static size_t moment_count;
static uint64_t stripe_bytes, capacity;

static struct step {
    uint64_t written[COLUMNS], read[COLUMNS];
    uint64_t touches, foreseen, waited;
} steps[MAX_STEPS];

static void *need(void *memory)
{
    if (!memory) {
        perror("replay");
        exit(1);
    }
    return memory;
}

static struct block *new_block(uint64_t bytes)
{
    struct block *block = need(calloc(1, sizeof *block));
    block->count = round_up(bytes, stripe_bytes) / stripe_bytes;
    block->segments = need(calloc(block->count, sizeof *block->segments));
    for (size_t i = 0; i < block->count; i++)
        block->segments[i].bytes = min_u64(stripe_bytes, bytes - i * stripe_bytes);
    return block;
}

static void load(const char *path)
{
    FILE *file = need(fopen(path, "rb"));
    struct trace_event event;
    if (fread(&event, sizeof event, 1, file) != 1 || event.kind != TRACE_START || !event.amount) {
        (void)fprintf(stderr, "replay: %s is not a trace\n", path);
        exit(1);
    }
    stripe_bytes = event.amount;
    struct block **blocks = need(calloc(event.block, sizeof(struct block *)));
    do {
        if ((moment_count & (moment_count - 1)) == 0)
            moments = need(realloc(moments, 2 * (moment_count + 1) * sizeof *moments));
        struct moment *moment = &moments[moment_count++];
        *moment = (struct moment){.event = event};
        if (event.kind == TRACE_ALLOCATE || event.kind == TRACE_ADOPT)
            blocks[event.block] = new_block(event.amount);
        if (event.kind != TRACE_START && event.block)
            moment->block = blocks[event.block];
        if (moment->block && (event.kind == TRACE_TOUCH || event.kind == TRACE_CHANGE))
            moment->stripe = &moment->block->segments[event.amount / stripe_bytes];
        if (event.kind == TRACE_LIMIT)
            capacity = event.amount;
    } while (fread(&event, sizeof event, 1, file) == 1);
    free(blocks);
    (void)fclose(file);
}

/* A free counts as a use, since what is kept until then is never written. */
static void find_next_uses(void)
{
    for (size_t at = moment_count; at-- > 0;) {
        struct moment *moment = &moments[at];
        for (size_t i = 0; moment->event.kind == TRACE_FREE && i < moment->block->count; i++)
            moment->block->segments[i].next_use = at;
        if (moment->stripe && moment->event.kind == TRACE_TOUCH) {
            moment->next_use = moment->stripe->next_use ? moment->stripe->next_use : NEVER;
            moment->stripe->next_use = at;
        }
    }
}

struct cache {
    enum policy policy;
    struct forecast *forecast;
    struct step *step;
    struct stripe **resident;
    size_t count;
    uint64_t bytes, round;
};

static void ask_the_forecast(struct cache *cache)
{
    static struct prediction predictions[MAX_PREDICTIONS];
    cache->round++;
    for (size_t i = forecast_predict(cache->forecast, predictions, MAX_PREDICTIONS); i-- > 0;) {
        const struct prediction *next = &predictions[i];
        const struct block *block = next->owner;
        for (uint64_t at = next->offset / stripe_bytes;
             block && at * stripe_bytes < next->offset + next->bytes; at++) {
            block->segments[at].due_at = i;
            block->segments[at].due_in_round = cache->round;
        }
    }
}

/* The highest goes first. */
static uint64_t rank(const struct cache *cache, const struct stripe *stripe)
{
    if (cache->policy == BELADY || (cache->round && stripe->due_in_round == cache->round))
        return stripe->due_at;
    return NEVER - stripe->used_at;
}

static void drop(struct cache *cache, size_t index)
{
    cache->resident[index]->resident = false;
    cache->bytes -= cache->resident[index]->bytes;
    cache->resident[index] = cache->resident[--cache->count];
}

static void evict(struct cache *cache)
{
    size_t worst = 0;
    for (size_t i = 1; i < cache->count; i++)
        if (rank(cache, cache->resident[i]) > rank(cache, cache->resident[worst]))
            worst = i;
    struct stripe *victim = cache->resident[worst];
    cache->step->written[cache->policy] += victim->dirty ? victim->bytes : 0;
    victim->stored = true;
    victim->dirty = false;
    drop(cache, worst);
}

static void touch(struct cache *cache, const struct moment *moment)
{
    struct stripe *stripe = moment->stripe;
    if (cache->policy == FORECAST) {
        ask_the_forecast(cache);
        cache->step->touches++;
        cache->step->foreseen += !stripe->used_at || stripe->due_in_round == cache->round;
        forecast_touch(cache->forecast, moment->block->followed, moment->event.amount);
    }
    while (!stripe->resident && cache->count && cache->bytes + stripe->bytes > capacity)
        evict(cache);
    if (!stripe->resident) {
        cache->step->read[cache->policy] += stripe->stored ? stripe->bytes : 0;
        cache->resident[cache->count++] = stripe;
        cache->bytes += stripe->bytes;
    }
    stripe->resident = true;
    stripe->dirty |= moment->event.detail || !stripe->stored;
    stripe->used_at = (uint64_t)(moment - moments);
    if (cache->policy == BELADY)
        stripe->due_at = moment->next_use;
}

static void begin_block(struct cache *cache, const struct moment *moment)
{
    const struct trace_event *event = &moment->event;
    struct block *block = moment->block;
    block->followed =
        event->kind == TRACE_ADOPT
            ? forecast_adopt(cache->forecast, event->amount, block)
            : forecast_allocate(cache->forecast, (uint32_t)event->detail, event->amount, block);
    for (size_t i = 0; i < block->count; i++)
        block->segments[i] = (struct stripe){.bytes = block->segments[i].bytes};
}

static void end_block(struct cache *cache, const struct block *block)
{
    forecast_free(cache->forecast, block->followed);
    for (size_t i = cache->count; i-- > 0;)
        if ((size_t)(cache->resident[i] - block->segments) < block->count)
            drop(cache, i);
}

static void replay(enum policy policy)
{
    static struct stripe *resident[MAX_RESIDENT];
    struct cache cache = {.policy = policy, .step = steps, .resident = resident};
    cache.forecast = need(forecast_create(moments->event.block, stripe_bytes));
    for (const struct moment *moment = moments; moment < moments + moment_count; moment++) {
        enum trace_kind kind = moment->event.kind;
        if (moment->block && (kind == TRACE_ALLOCATE || kind == TRACE_ADOPT))
            begin_block(&cache, moment);
        else if (moment->block && moment->stripe && kind == TRACE_TOUCH)
            touch(&cache, moment);
        else if (moment->stripe)
            moment->stripe->dirty |= moment->stripe->resident;
        else if (moment->block && kind == TRACE_FREE)
            end_block(&cache, moment->block);
        else if (kind == TRACE_GAP)
            forecast_note_gap(cache.forecast);
        if (kind == TRACE_END_STEP)
            forecast_end_step(cache.forecast);
        cache.step += kind == TRACE_END_STEP && cache.step + 1 < steps + MAX_STEPS;
    }
    forecast_destroy(cache.forecast);
}

static void add_up_the_pagers(void)
{
    struct step *step = steps;
    for (const struct moment *moment = moments; moment < moments + moment_count; moment++) {
        const struct trace_event *event = &moment->event;
        step->written[PAGER] += event->kind == TRACE_WRITE ? event->amount : 0;
        step->read[PAGER] += event->kind == TRACE_READ ? event->amount : 0;
        step->waited += event->kind == TRACE_WAIT ? event->amount : 0;
        step += event->kind == TRACE_END_STEP && step + 1 < steps + MAX_STEPS;
    }
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        (void)fputs("Usage: replay TRACE [MIB]\n", stderr);
        return 2;
    }
    load(argv[1]);
    if (argc > 2)
        capacity = strtoull(argv[2], NULL, 10) * MIB;
    find_next_uses();
    for (enum policy policy = 0; policy < PAGER; policy++)
        replay(policy);
    add_up_the_pagers();

    printf("GiB written + read in %" PRIu64 " MiB\n", capacity / MIB);
    puts("step  least recent      forecast        Belady         pager  foreseen  waited");
    for (const struct step *step = steps; step < steps + MAX_STEPS && step->touches; step++) {
        printf("%4d", (int)(step - steps) + 1);
        for (int column = 0; column < COLUMNS; column++)
            printf(" %5.2f + %5.2f", (double)step->written[column] / GIB,
                   (double)step->read[column] / GIB);
        printf(" %8.1f%% %5.2f s\n", 100.0 * (double)step->foreseen / (double)step->touches,
               (double)step->waited / SECOND);
    }
    return 0;
}
