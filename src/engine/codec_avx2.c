#include "engine/codec_avx2.h"

#include <immintrin.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { LANES = 8 };

/* By bitmap byte: the source lane for each output lane. In `spread`, -1 marks a zero word. */
static int8_t gather[256][LANES];
static int8_t spread[256][LANES];

static __m256i load_lanes(const int8_t *lanes)
{
    return _mm256_cvtepi8_epi32(_mm_loadl_epi64((const __m128i *)lanes));
}

static __m256i load_words(const uint32_t *words)
{
    return _mm256_loadu_si256((const __m256i *)words);
}

static __m256i zero_lanes(__m256i words)
{
    return _mm256_cmpeq_epi32(words, _mm256_setzero_si256());
}

static size_t count_nonzero(const uint32_t *piece)
{
    __m256i zeros = _mm256_setzero_si256();
    for (size_t i = 0; i < PIECE_WORDS; i += LANES)
        zeros = _mm256_sub_epi32(zeros, zero_lanes(load_words(piece + i)));
    uint32_t lanes[LANES];
    _mm256_storeu_si256((__m256i *)lanes, zeros);
    size_t count = PIECE_WORDS;
    for (size_t lane = 0; lane < LANES; lane++)
        count -= lanes[lane];
    return count;
}

static void pack(const uint32_t *piece, uint32_t *words, uint8_t *bitmap)
{
    for (size_t group = 0; group < PIECE_BITMAP_BYTES; group++) {
        __m256i input = load_words(piece + group * LANES);
        uint8_t bits = (uint8_t)~_mm256_movemask_ps(_mm256_castsi256_ps(zero_lanes(input)));
        _mm256_storeu_si256((__m256i *)words,
                            _mm256_permutevar8x32_epi32(input, load_lanes(gather[bits])));
        words += __builtin_popcount(bits);
        bitmap[group] = bits;
    }
}

static void unpack(uint32_t *piece, size_t count, const uint8_t *bitmap)
{
    for (size_t group = PIECE_BITMAP_BYTES; group-- > 0;) {
        count -= (size_t)__builtin_popcount(bitmap[group]);
        __m256i lanes = load_lanes(spread[bitmap[group]]);
        __m256i words = _mm256_permutevar8x32_epi32(load_words(piece + count), lanes);
        _mm256_storeu_si256((__m256i *)(piece + group * LANES),
                            _mm256_andnot_si256(_mm256_srai_epi32(lanes, 31), words));
    }
}

static uint64_t checksum(const void *piece, uint64_t seed)
{
    return XXH3_64bits_withSeed(piece, PIECE_BYTES, seed);
}

const struct codec *codec_avx2_unchecked(void)
{
    static const struct codec codec = {"avx2", count_nonzero, pack, unpack, checksum};
    for (unsigned bits = 0; bits < 256; bits++) {
        int8_t packed = 0;
        for (int lane = 0; lane < LANES; lane++) {
            spread[bits][lane] = -1;
            if (bits >> lane & 1) {
                gather[bits][packed] = (int8_t)lane;
                spread[bits][lane] = packed++;
            }
        }
    }
    return &codec;
}
