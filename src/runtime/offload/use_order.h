/*
 * An offloader's saved tensors, in the order in which backward will want them, so that the one
 * needed last leaves first (Belady's rule). That is the reverse of the order of saving, until the
 * forecast has learnt better: from a pipeline's micro-batches, say, or from a branch that backward
 * never reaches.
 */
#pragma once

#include "runtime/predict/forecast.h"

#include <sys/queue.h>

struct use_node {
    TAILQ_ENTRY(use_node) link;
    forecast_block forecast_id;
};

struct use_order {
    TAILQ_HEAD(use_nodes, use_node) nodes; /* the one that is needed soonest comes first */
    struct forecast *forecast;             /* NULL if there was no memory for it */
    uint64_t previous_bytes;
    bool better_to_come;  /* most of what is yet to be saved will be wanted after all of these */
    size_t changes;       /* since it was sorted */
    size_t sort_interval; /* in changes; a long list is sorted less often */
};

void use_order_init(struct use_order *use_order);
void use_order_add(struct use_order *use_order, struct use_node *node, uint64_t bytes,
                   bool begins_step);
void use_order_note_use(struct use_order *use_order, struct use_node *node);
void use_order_remove(struct use_order *use_order, struct use_node *node);

/* Brings the order up to date, if enough has happened. `wanted` is needed now, or NULL. */
void use_order_sort(struct use_order *use_order, struct use_node *wanted);
