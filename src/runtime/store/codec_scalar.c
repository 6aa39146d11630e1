/* The codec's kernels in plain C, for any processor. */
#include "runtime/store/codec.h"

#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

static size_t sift(const uint32_t *piece, uint32_t *words, uint8_t *bitmap)
{
    size_t count = 0;
    for (size_t byte = 0; byte < PIECE_BITMAP_BYTES; byte++) {
        unsigned bits = 0;
        for (unsigned lane = 0; lane < 8; lane++) {
            uint32_t word = *piece++;
            words[count] = word;
            count += word != 0;
            bits |= (unsigned)(word != 0) << lane;
        }
        bitmap[byte] = (uint8_t)bits;
    }
    return count;
}

/* Backwards, so that a word is never overwritten before it has moved. */
static void unsift(uint32_t *piece, size_t count, const uint8_t *bitmap)
{
    for (size_t i = PIECE_WORDS; i-- > 0;) {
        uint32_t present = bitmap[i / 8] >> i % 8 & 1;
        count -= present;
        piece[i] = piece[count] & -present;
    }
}

static size_t narrow(const uint32_t *words, size_t groups, struct dictionary dictionary,
                     uint8_t *narrowed)
{
    uint8_t codes[UINT8_MAX + 1] = {0};
    for (unsigned code = 1; code < 1U << dictionary.code_bits; code++)
        codes[dictionary.tops[code]] = (uint8_t)code;
    size_t bytes = 0;
    for (size_t group = 0; group < groups; group++, words += GROUP_WORDS) {
        uint32_t planes[MAX_CODE_BITS] = {0};
        uint8_t *low = narrowed + bytes;
        bytes += GROUP_LOW_BYTES;
        for (size_t i = 0; i < GROUP_WORDS; i++) {
            uint8_t top = (uint8_t)(words[i] >> 24);
            memcpy(low + 3 * i, &words[i], 3);
            narrowed[bytes] = top;
            bytes += codes[top] == 0;
            for (unsigned bit = 0; bit < MAX_CODE_BITS; bit++)
                planes[bit] |= (uint32_t)(codes[top] >> bit & 1) << i;
        }
        memcpy(narrowed + bytes, planes, sizeof planes);
        bytes += dictionary.code_bits * sizeof *planes;
        if (bytes > (group + 1) * GROUP_BYTES)
            return 0;
    }
    return bytes;
}

static bool widen(uint8_t *piece, size_t bytes, size_t groups, struct dictionary dictionary)
{
    size_t plane_bytes = dictionary.code_bits * sizeof(uint32_t);
    while (groups-- > 0) {
        uint32_t planes[MAX_CODE_BITS] = {0};
        if (bytes < plane_bytes)
            return false;
        memcpy(planes, piece + bytes - plane_bytes, plane_bytes);
        size_t uncoded = (size_t)__builtin_popcount(~(planes[0] | planes[1] | planes[2]));
        if (bytes < GROUP_LOW_BYTES + uncoded + plane_bytes)
            return false;
        bytes -= GROUP_LOW_BYTES + uncoded + plane_bytes;

        uint8_t group[GROUP_WORDS][sizeof(uint32_t)];
        const uint8_t *top = piece + bytes + GROUP_LOW_BYTES;
        for (size_t i = 0; i < GROUP_WORDS; i++) {
            unsigned code = 0;
            for (unsigned bit = 0; bit < MAX_CODE_BITS; bit++)
                code |= (planes[bit] >> i & 1) << bit;
            memcpy(group[i], piece + bytes + 3 * i, 3);
            group[i][3] = code ? dictionary.tops[code] : *top++;
        }
        memcpy(piece + groups * GROUP_BYTES, group, sizeof group);
    }
    return bytes == 0;
}

static uint64_t checksum(const void *piece, uint64_t seed)
{
    return XXH3_64bits_withSeed(piece, PIECE_BYTES, seed);
}

const struct codec_kernels codec_scalar = {sift, unsift, narrow, widen, checksum};
