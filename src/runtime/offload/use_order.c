#include "runtime/offload/use_order.h"

#include "base/sys.h"

enum { EVENTS = 1 << 16, MOST_PREDICTIONS = 1024, PREDICTIONS_PER_CHANGE = 128 };

/* A tensor moves as a whole. */
#define SEGMENT_BYTES ((uint64_t)1 << 60)

void agenda_init(struct agenda *agenda)
{
    *agenda = (struct agenda){.forecast = forecast_create(EVENTS, SEGMENT_BYTES)};
}

static void unlink_entry(struct agenda *agenda, struct entry *entry)
{
    *(entry->later ? &entry->later->sooner : &agenda->last) = entry->sooner;
    *(entry->sooner ? &entry->sooner->later : &agenda->first) = entry->later;
}

static void put_first(struct agenda *agenda, struct entry *entry)
{
    entry->later = agenda->first;
    entry->sooner = NULL;
    *(agenda->first ? &agenda->first->sooner : &agenda->last) = entry;
    agenda->first = entry;
}

/* Saves have no call site. Their sizes change with the input, but rarely their ratios. */
static uint32_t site_of(struct agenda *agenda, uint64_t bytes)
{
    uint64_t ratio = (bytes << 16) / max_u64(agenda->previous_bytes, 1);
    agenda->previous_bytes = bytes;
    return (uint32_t)__builtin_clzll((ratio + ratio / 2) | 1);
}

void agenda_add(struct agenda *agenda, struct entry *entry, uint64_t bytes, bool begins_step)
{
    put_first(agenda, entry);
    agenda->changes += 1;
    if (agenda->forecast && begins_step)
        forecast_end_step(agenda->forecast);
    entry->followed =
        agenda->forecast ? forecast_allocate(agenda->forecast, site_of(agenda, bytes), bytes, entry)
                         : 0;
}

void agenda_note_use(struct agenda *agenda, struct entry *entry)
{
    forecast_touch(agenda->forecast, entry->followed, 0);
    agenda->changes++;
}

void agenda_remove(struct agenda *agenda, struct entry *entry)
{
    forecast_free(agenda->forecast, entry->followed);
    unlink_entry(agenda, entry);
}

void agenda_sort(struct agenda *agenda, struct entry *wanted)
{
    if (!agenda->forecast || agenda->changes <= agenda->patience)
        return;
    agenda->changes = 0;
    struct prediction predictions[MOST_PREDICTIONS];
    size_t count = forecast_predict(agenda->forecast, predictions, MOST_PREDICTIONS);
    agenda->patience = count / PREDICTIONS_PER_CHANGE;
    uint64_t unsaved[2] = {0}; /* wanted after all that is saved already, and before some of it */
    bool passed_saved = false;
    for (const struct prediction *next = predictions + count; next-- > predictions;) {
        if (next->is_free)
            continue;
        if (next->owner) {
            unlink_entry(agenda, next->owner);
            put_first(agenda, next->owner);
            passed_saved = true;
        } else if (!next->in_next_step) {
            unsaved[passed_saved] += next->bytes;
        }
    }
    agenda->better_to_come = passed_saved && unsaved[0] > unsaved[1];
    if (wanted && count) {
        unlink_entry(agenda, wanted);
        put_first(agenda, wanted);
    }
}
