/* Remembers small answers by a hash of the question, for any thread and with no lock. It forgets.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum { MEMO_PAIRS = 4096, MEMO_ANSWER_BITS = 24 };

struct memo {
    _Atomic uint64_t pairs[MEMO_PAIRS][2]; /* the newer first */
};

static inline bool memo_recall(struct memo *memo, uint64_t hash, uint32_t *answer)
{
    for (int i = 0; i < 2; i++) {
        uint64_t word =
            atomic_load_explicit(&memo->pairs[hash % MEMO_PAIRS][i], memory_order_relaxed);
        if (word && word >> MEMO_ANSWER_BITS == hash >> MEMO_ANSWER_BITS) {
            *answer = word & ((1U << MEMO_ANSWER_BITS) - 1);
            return true;
        }
    }
    return false;
}

static inline void memo_keep(struct memo *memo, uint64_t hash, uint32_t answer)
{
    _Atomic uint64_t *pair = memo->pairs[hash % MEMO_PAIRS];
    pair[1] = pair[0];
    pair[0] = hash >> MEMO_ANSWER_BITS << MEMO_ANSWER_BITS | answer;
}
