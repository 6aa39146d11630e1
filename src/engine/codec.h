/*
 * The lossless zero-word codec, and the checksum of a piece. After a ReLU, about half of an
 * activation is zero words. A piece is packed as its other 32-bit words, in order, and a bitmap
 * with one bit a word that says where they belong.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    PIECE_BYTES = 64 * 1024,
    PIECE_WORDS = PIECE_BYTES / sizeof(uint32_t),
    PIECE_BITMAP_BYTES = PIECE_WORDS / 8,
    CODEC_OVERRUN_BYTES = 32, /* how far past its last word `pack` may write */
};

struct codec {
    const char *name;
    size_t (*count_nonzero)(const uint32_t *piece);
    void (*pack)(const uint32_t *piece, uint32_t *words, uint8_t *bitmap);
    /* In place: `piece` starts with the `count` words, and `count` bits are set in `bitmap`. */
    void (*unpack)(uint32_t *piece, size_t count, const uint8_t *bitmap);
    uint64_t (*checksum)(const void *piece, uint64_t seed);
};

extern const struct codec codec_scalar;

/* NULL where the processor or the kernel lacks AVX2. */
const struct codec *codec_avx2(void);

const struct codec *codec_best(void);
size_t codec_bitmap_count(const uint8_t *bitmap);
