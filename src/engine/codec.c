#include "engine/codec.h"

#include "engine/codec_avx2.h"

#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

static size_t count_nonzero(const uint32_t *piece)
{
    size_t count = 0;
    for (size_t i = 0; i < PIECE_WORDS; i++)
        count += piece[i] != 0;
    return count;
}

static void pack(const uint32_t *piece, uint32_t *words, uint8_t *bitmap)
{
    for (size_t group = 0; group < PIECE_BITMAP_BYTES; group++) {
        unsigned bits = 0;
        for (unsigned lane = 0; lane < 8; lane++) {
            uint32_t word = *piece++;
            *words = word;
            words += word != 0;
            bits |= (unsigned)(word != 0) << lane;
        }
        bitmap[group] = (uint8_t)bits;
    }
}

/* Backwards, so that a word is never overwritten before it has moved. */
static void unpack(uint32_t *piece, size_t count, const uint8_t *bitmap)
{
    for (size_t i = PIECE_WORDS; i-- > 0;) {
        uint32_t present = bitmap[i / 8] >> i % 8 & 1;
        count -= present;
        piece[i] = piece[count] & -present;
    }
}

static uint64_t checksum(const void *piece, uint64_t seed)
{
    return XXH3_64bits_withSeed(piece, PIECE_BYTES, seed);
}

const struct codec codec_scalar = {"scalar", count_nonzero, pack, unpack, checksum};

const struct codec *codec_avx2(void)
{
    __builtin_cpu_init();
    return __builtin_cpu_supports("avx2") ? codec_avx2_unchecked() : NULL;
}

const struct codec *codec_best(void)
{
    const struct codec *vector = codec_avx2();
    return vector ? vector : &codec_scalar;
}

size_t codec_bitmap_count(const uint8_t *bitmap)
{
    size_t count = 0;
    for (size_t offset = 0; offset < PIECE_BITMAP_BYTES; offset += sizeof(uint64_t)) {
        uint64_t bits;
        memcpy(&bits, bitmap + offset, sizeof bits);
        count += (size_t)__builtin_popcountll(bits);
    }
    return count;
}
