/*
 * The codec's kernels for any little-endian processor. They work on a group's top bytes side by
 * side, in the compiler's own vectors, which it turns into whatever the processor has.
 */
#include "runtime/store/codec.h"

#include <string.h>

#define EACH_BYTE 0x0101010101010101ULL

enum { LANES = 16, CODES = 1 << MAX_CODE_BITS };

typedef uint8_t lanes __attribute__((vector_size(LANES)));
typedef uint64_t halves __attribute__((vector_size(LANES)));

SIZED uint32_t word_at(size_t size, const uint8_t *words, size_t index)
{
    uint32_t word = 0;
    memcpy(&word, words + index * size, size);
    return word;
}

SIZED size_t sift_sized(size_t size, const uint8_t *piece, uint8_t *words, uint8_t *bitmap)
{
    size_t count = 0;
    for (size_t byte = 0; byte < PIECE_BYTES / size / 8; byte++) {
        unsigned bits = 0;
#pragma GCC unroll 8
        for (unsigned lane = 0; lane < 8; lane++) {
            uint32_t word = word_at(size, piece, 8 * byte + lane);
            memcpy(words + count * size, &word, size);
            count += word != 0;
            bits |= (unsigned)(word != 0) << lane;
        }
        bitmap[byte] = (uint8_t)bits;
    }
    return count;
}

/* Backwards, so that a word is never overwritten before it has moved. */
SIZED void unsift_sized(size_t size, uint8_t *piece, size_t count, const uint8_t *bitmap)
{
    for (size_t i = PIECE_BYTES / size; i-- > 0;) {
        uint32_t present = bitmap[i / 8] >> i % 8 & 1;
        count -= present;
        uint32_t word = word_at(size, piece, count) & -present;
        memcpy(piece + i * size, &word, size);
    }
}

/* One bit of each lane, side by side. */
static inline uint32_t bits_of_lanes(lanes bytes, unsigned bit)
{
    const uint64_t gathering = 0x0102040810204080;
    halves bits = (halves)bytes >> bit & EACH_BYTE;
    return (uint32_t)(bits[0] * gathering >> 56 | bits[1] * gathering >> 56 << 8);
}

/* All ones in each lane whose bit is set. */
static inline lanes lanes_of_bits(uint32_t bits)
{
    const lanes own_bit = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
    halves spread = {(uint8_t)bits * EACH_BYTE, (uint8_t)(bits >> 8) * EACH_BYTE};
    return (lanes)(((lanes)spread & own_bit) == own_bit);
}

static inline lanes choose(lanes mask, lanes if_clear, lanes if_set)
{
    return if_clear ^ (mask & (if_clear ^ if_set));
}

static inline unsigned count_ones(uint32_t bits)
{
    bits -= bits >> 1 & 0x55555555;
    bits = (bits & 0x33333333) + (bits >> 2 & 0x33333333);
    return ((bits + (bits >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24;
}

/* Writes one byte past the low bytes. */
SIZED void split(size_t size, const uint8_t *restrict words, uint8_t *restrict low,
                 uint8_t *restrict tops)
{
    if (size == HALF_BYTES) {
        for (size_t i = 0; i < GROUP_WORDS; i++) {
            low[i] = words[2 * i];
            tops[i] = words[2 * i + 1];
        }
        return;
    }
    for (size_t i = 0; i < GROUP_WORDS; i++)
        tops[i] = (uint8_t)(word_at(size, words, i) >> 8 * (size - 1));
#pragma GCC unroll 32
    for (size_t i = 0; i < GROUP_WORDS; i++)
        memcpy(low + i * (size - 1), words + i * size, size);
}

/* Reads one byte past the low bytes. */
SIZED void join(size_t size, const uint8_t *restrict low, const uint8_t *restrict tops,
                uint8_t *restrict words)
{
    if (size == HALF_BYTES) {
        for (size_t i = 0; i < GROUP_WORDS; i++) {
            words[2 * i] = low[i];
            words[2 * i + 1] = tops[i];
        }
        return;
    }
#pragma GCC unroll 32
    for (size_t i = 0; i < GROUP_WORDS; i++) {
        memcpy(words + i * size, low + i * (size - 1), size);
        words[i * size + size - 1] = tops[i];
    }
}

SIZED size_t narrow_sized(size_t size, const uint8_t *words, size_t groups,
                          struct dictionary dictionary, uint8_t *narrowed)
{
    lanes known[CODES] = {0};
    lanes codes[CODES] = {0}; /* 0 where a later code stands for the same byte */
    unsigned count = 1U << dictionary.code_bits;
    for (unsigned code = 1; code < count; code++) {
        known[code] += dictionary.tops[code];
        if (!memchr(dictionary.tops + code + 1, dictionary.tops[code], count - code - 1))
            codes[code] += (uint8_t)code;
    }
    size_t bytes = 0;
    for (size_t group = 0; group < groups; group++, words += GROUP_WORDS * size) {
        lanes tops[GROUP_WORDS / LANES];
        split(size, words, narrowed + bytes, (uint8_t *)tops);
        bytes += GROUP_WORDS * (size - 1);
        uint32_t planes[MAX_CODE_BITS] = {0};
#pragma GCC unroll 2
        for (unsigned part = 0; part < GROUP_WORDS / LANES; part++) {
            lanes found = {0};
#pragma GCC unroll 8
            for (unsigned code = 1; code < CODES; code++)
                found |= (lanes)(tops[part] == known[code]) & codes[code];
#pragma GCC unroll 3
            for (unsigned bit = 0; bit < MAX_CODE_BITS; bit++)
                planes[bit] |= bits_of_lanes(found, bit) << part * LANES;
        }
        for (uint32_t left = ~(planes[0] | planes[1] | planes[2]); left; left &= left - 1)
            narrowed[bytes++] = ((const uint8_t *)tops)[__builtin_ctz(left)];
#pragma GCC unroll 3
        for (unsigned bit = 0; bit < MAX_CODE_BITS; bit++)
            memcpy(narrowed + bytes + bit * sizeof *planes, &planes[bit], sizeof *planes);
        bytes += dictionary.code_bits * sizeof *planes;
        if (bytes > (group + 1) * GROUP_WORDS * size)
            return 0;
    }
    return bytes;
}

static inline lanes decode(const lanes known[CODES], uint32_t ones, uint32_t twos, uint32_t fours)
{
    lanes odd = lanes_of_bits(ones);
    lanes second = lanes_of_bits(twos);
    return choose(lanes_of_bits(fours),
                  choose(second, choose(odd, known[0], known[1]), choose(odd, known[2], known[3])),
                  choose(second, choose(odd, known[4], known[5]), choose(odd, known[6], known[7])));
}

SIZED bool widen_sized(size_t size, uint8_t *piece, size_t bytes, size_t groups,
                       struct dictionary dictionary)
{
    lanes known[CODES] = {0};
    for (unsigned code = 0; code < CODES; code++)
        known[code] += dictionary.tops[code];
    size_t plane_bytes = dictionary.code_bits * sizeof(uint32_t);
    size_t low_bytes = GROUP_WORDS * (size - 1);
    while (groups-- > 0) {
        if (bytes < plane_bytes)
            return false;
        const uint8_t *planes = piece + bytes - plane_bytes;
        uint32_t ones = word_at(sizeof ones, planes, 0);
        uint32_t twos = dictionary.code_bits > 1 ? word_at(sizeof twos, planes, 1) : 0;
        uint32_t fours = dictionary.code_bits > 2 ? word_at(sizeof fours, planes, 2) : 0;
        uint32_t uncoded = ~(ones | twos | fours);
        size_t group_bytes = low_bytes + count_ones(uncoded) + plane_bytes;
        if (bytes < group_bytes)
            return false;
        bytes -= group_bytes;

        /* The words may overlap the group that they come from. */
        uint8_t group[MAX_GROUP_BYTES];
        if (bytes + GROUP_WORDS * size <= PIECE_BYTES)
            memcpy(group, piece + bytes, GROUP_WORDS * size);
        else
            memcpy(group, piece + bytes, group_bytes);
        lanes tops[] = {decode(known, ones, twos, fours),
                        decode(known, ones >> LANES, twos >> LANES, fours >> LANES)};
        uint8_t *words = piece + groups * GROUP_WORDS * size;
        join(size, group, (const uint8_t *)tops, words);
        for (const uint8_t *top = group + low_bytes; uncoded; uncoded &= uncoded - 1)
            words[(size_t)__builtin_ctz(uncoded) * size + size - 1] = *top++;
    }
    return bytes == 0;
}

#include "arch/codec_entries.h"

const struct codec_kernels codec_scalar = {sift, unsift, narrow, widen, checksum};
