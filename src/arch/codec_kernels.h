/*
 * The inner loops of the store's codec (runtime/store/codec.h), which a processor may have its own
 * versions of. Every version reads what any other wrote.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    PIECE_BYTES = 64 * 1024,
    PIECE_WORDS = PIECE_BYTES / sizeof(uint32_t),
    PIECE_BITMAP_BYTES = PIECE_WORDS / 8,

    GROUP_WORDS = 32,
    GROUP_BYTES = GROUP_WORDS * sizeof(uint32_t),
    GROUP_LOW_BYTES = GROUP_WORDS * 3,
    MAX_CODE_BITS = 3,
};

/*
 * A narrowed group is the low three bytes of each word; the top bytes that have no code; and for
 * each bit of the codes, a 32-bit plane with that bit of every word's. Code 0 stands for none.
 */
struct dictionary {
    uint8_t code_bits;
    uint8_t tops[1 << MAX_CODE_BITS]; /* by code; the first is 0 */
};

struct codec_kernels {
    /* Returns the number of words kept. May write up to GROUP_BYTES past them. */
    size_t (*sift)(const uint32_t *piece, uint32_t *words, uint8_t *bitmap);

    /* In place: `piece` starts with the `count` words, and `count` bits are set in `bitmap`. */
    void (*unsift)(uint32_t *piece, size_t count, const uint8_t *bitmap);

    /*
     * Returns the size of the result, and may write up to GROUP_BYTES past it. Returns 0 as soon as
     * the groups so far have grown, since they could not be widened in place.
     */
    size_t (*narrow)(const uint32_t *words, size_t groups, struct dictionary dictionary,
                     uint8_t *narrowed);

    /* In place, from `bytes` that are fewer than a piece's. False if they are not such groups. */
    bool (*widen)(uint8_t *piece, size_t bytes, size_t groups, struct dictionary dictionary);

    uint64_t (*checksum)(const void *piece, uint64_t seed);
};
