/*
 * An origin's leftovers are its live bytes when it allocates again in a new round. A round of
 * training ends with a backward pass; elsewhere each allocation is a round. Leftovers do not depend
 * on the size of the batch, so that changing shapes do not look like growth.
 *
 * Sizes are compared by bursts, the largest of each, since one operation allocates several blocks.
 */
#include "tools/recorder/origin_stats.h"

#include "tools/recorder/blocks.h"
#include "tools/recorder/kinds.h"
#include "tools/recorder/output.h"
#include "tools/recorder/symbolize.h"

#include <math.h>
#include <stdlib.h>

#define LEAST_INTERVAL MICROSECONDS_A_SECOND
#define LEAST_NOTABLE_BYTES (4 * MIB)

struct tally {
    struct tally_entry entry, written;
    struct streak streak; /* under way; the entry has the one that rose furthest */
    uint64_t live, round;
    uint64_t burst_bytes;
    double log_sum; /* over the bursts before this one */
};

static struct tallies {
    struct tally *by_origin[MAX_ORIGINS];
    uint16_t used[MAX_ORIGINS];
    size_t count;
} * places[PLACE_COUNT];

static struct tally *tally_of(const struct block *block)
{
    if (!places[block->place])
        places[block->place] = calloc(1, sizeof(struct tallies));
    struct tallies *tallies = places[block->place];
    struct tally **tally = tallies ? &tallies->by_origin[block->origin] : NULL;
    if (tally && !*tally && (*tally = calloc(1, sizeof **tally))) {
        (*tally)->entry = (struct tally_entry){.place = block->place, .origin = block->origin};
        tallies->used[tallies->count++] = block->origin;
    }
    return tally ? *tally : NULL;
}

static uint64_t rise_of(const struct streak *streak)
{
    return streak->to_bytes - streak->from_bytes;
}

static void note_leftovers(struct tally *tally, uint64_t bytes)
{
    struct streak *streak = &tally->streak;
    if (!streak->to_bytes || bytes < streak->to_bytes / 2)
        *streak = (struct streak){
            0, bytes, bytes, watch.now, watch.now, watch.totals.steps, watch.totals.steps};
    if (bytes <= streak->to_bytes)
        return;
    streak->rises++;
    streak->to_bytes = bytes;
    streak->last_time = watch.now;
    streak->last_steps = watch.totals.steps;
    if (rise_of(streak) > rise_of(&tally->entry.streak))
        tally->entry.streak = *streak;
}

static void note_size(struct tally *tally, uint64_t bytes, bool begins_burst)
{
    struct tally_entry *entry = &tally->entry;
    if (begins_burst || !entry->bursts) {
        tally->log_sum += tally->burst_bytes ? log((double)tally->burst_bytes) : 0;
        tally->burst_bytes = 0;
        entry->bursts++;
    }
    if (bytes > 2 * entry->largest)
        entry->bursts_like_largest = 1;
    else if (2 * bytes >= entry->largest && 2 * tally->burst_bytes < entry->largest)
        entry->bursts_like_largest++;
    tally->burst_bytes = max_u64(tally->burst_bytes, bytes);
    entry->largest = max_u64(entry->largest, bytes);
}

void tallies_note_allocation(const struct block *block)
{
    const struct process *process = &watch.processes[block->process];
    struct tally *tally = tally_of(block);
    if (!tally)
        return;
    enum phase phase = naming_traits(block->origin).phase;
    bool trains = phase != PHASE_OTHER && phase != PHASE_VALIDATION && process->backward_passes;
    bool begins_round = !trains || process->backward_passes > tally->round;
    if (begins_round)
        note_leftovers(tally, tally->live + process->resizing);
    tally->round = max_u64(tally->round, process->backward_passes);
    tally->live += block->bytes;

    if (block->bytes > tally->entry.largest + tally->entry.largest / 8 ||
        output_has_room(RATION_ALLOCATIONS))
        output_rationed(
            RATION_ALLOCATIONS,
            (struct entry){ENTRY_ALLOCATION,
                           .allocation = {(uint64_t)process->pid, block->place, block->bytes,
                                          naming_mention(block->origin), watch.totals.steps}});
    bool by_rounds = trains || phase == PHASE_BACKWARD || phase == PHASE_OPTIMIZER;
    note_size(tally, block->bytes,
              by_rounds ? trains && begins_round : process->last_origin != block->origin);
}

void tallies_note_departure(const struct block *block)
{
    struct tally *tally = tally_of(block);
    if (tally)
        tally->live = minus(tally->live, block->bytes);
}

static void each_tally(void (*visit)(struct tally *tally, bool is_last), bool is_last)
{
    for (unsigned place = 0; place < PLACE_COUNT; place++)
        for (size_t i = 0; places[place] && i < places[place]->count; i++)
            visit(places[place]->by_origin[places[place]->used[i]], is_last);
}

static void forget_survey(struct tally *tally, bool is_last)
{
    (void)is_last;
    tally->entry.state_bytes = tally->entry.checkpoint_bytes = 0;
}

void tallies_survey(void)
{
    each_tally(forget_survey, false);
    size_t index = 0;
    EACH_BLOCK (block, index) {
        enum holding_kind kind = kind_of_live(block);
        struct tally *tally = tally_of(block);
        if (tally && kind == HOLDING_OPTIMIZER_STATE)
            tally->entry.state_bytes += block->bytes;
        if (tally && kind == HOLDING_CHECKPOINT)
            tally->entry.checkpoint_bytes += block->bytes;
    }
}

static void output_tally(struct tally *tally, bool is_last)
{
    struct tally_entry *entry = &tally->entry;
    const struct tally_entry *written = &tally->written;
    bool has_changed = entry->state_bytes != written->state_bytes ||
                       entry->checkpoint_bytes != written->checkpoint_bytes;
    bool is_news = has_risen(entry->largest, written->largest) ||
                   has_risen(rise_of(&entry->streak), rise_of(&written->streak)) ||
                   entry->bursts > (is_last ? 1 : 2) * written->bursts;
    bool is_notable = max_u64(entry->largest, rise_of(&entry->streak)) >= LEAST_NOTABLE_BYTES;
    if (!has_changed && !(is_notable && (is_news || is_last)))
        return;
    /* The geometric mean, leaving out the largest. */
    double others = tally->log_sum + log((double)tally->burst_bytes / (double)entry->largest);
    entry->typical = entry->bursts > 1
                         ? (uint64_t)llround(exp(others / (double)(entry->bursts - 1)))
                         : entry->largest;
    naming_mention((uint16_t)entry->origin);
    output((struct entry){ENTRY_TALLY, .tally = *entry});
    tally->written = *entry;
}

void tallies_output(bool is_last)
{
    static uint64_t written_at;
    if (!is_last && watch.now - written_at < LEAST_INTERVAL)
        return;
    written_at = watch.now;
    each_tally(output_tally, is_last);
}
