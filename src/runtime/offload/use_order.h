/*
 * A lane's saved tensors, in the order in which backward will want them. That is the reverse of the
 * order of saving, until the forecast has learnt better: from a pipeline's micro-batches, say, or
 * from a branch that backward never reaches.
 */
#pragma once

#include "runtime/predict/forecast.h"

struct entry {
    struct entry *later, *sooner;
    forecast_block followed;
};

struct agenda {
    struct entry *last, *first;
    struct forecast *forecast; /* NULL if there was no memory for it */
    uint64_t previous_bytes;
    bool better_to_come; /* most of what is yet to be saved will be wanted after all of these */
    size_t changes, patience; /* since it was sorted, and how many are worth another sorting */
};

void agenda_init(struct agenda *agenda);
void agenda_add(struct agenda *agenda, struct entry *entry, uint64_t bytes, bool begins_step);
void agenda_note_use(struct agenda *agenda, struct entry *entry);
void agenda_remove(struct agenda *agenda, struct entry *entry);

/* Brings the order up to date, if enough has happened. `wanted` is needed now, or NULL. */
void agenda_sort(struct agenda *agenda, struct entry *wanted);
