/*
 * Finds the place in a sequence's past that its present is repeating. This is a match model, as in
 * context-mixing compressors: a hash of the last few items proposes earlier places, and several
 * such candidates are followed at once, each with a score. A candidate tolerates items that are
 * missing, added or different. A network repeats its layers as well as its steps, but only the step
 * goes on repeating, so the oldest trusted candidate wins.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { MATCH_CANDIDATES = 8 };

struct sequence_match {
    unsigned context;  /* how many items must agree for two places to count as the same */
    uint32_t capacity; /* a power of two */
    uint64_t count;
    struct item_seen *items;
    uint64_t *latest; /* by hash of context */
    struct candidate {
        uint64_t at; /* the item that the newest one repeats; 0 for a vacant candidate */
        uint64_t born;
        float score;     /* from 0 to 1 */
        unsigned misses; /* in a row */
    } candidates[MATCH_CANDIDATES];
};

struct match {
    bool found;
    bool exact; /* if not, the item itself is new, but its surroundings are known */
    uint64_t label;
};

bool sequence_match_init(struct sequence_match *matcher, uint32_t capacity, unsigned context);
void sequence_match_destroy(struct sequence_match *matcher);

/* Adds an item, and returns the label of the one that it repeats. */
struct match sequence_match_add(struct sequence_match *matcher, uint32_t signature, uint64_t label);

/* The same for an item known to stand at one place in the period, such as the end of a step. */
struct match sequence_match_add_anchor(struct sequence_match *matcher, uint64_t label);

/*
 * There is other evidence that the newest item repeats the one added when `count` became `number`.
 * False if it cannot.
 */
bool sequence_match_correct(struct sequence_match *matcher, uint32_t number);
