#include "runtime/store/codec.h"

#include "base/sys.h"

#include <string.h>

enum {
    SAMPLES = 256,
    SAMPLE_STRIDE = PIECE_WORDS / SAMPLES - 1, /* odd, so as not to stay in a few channels */
    MIN_SIFTED_ZEROS = SAMPLES / 16,           /* twice what pays for the bitmap */
    MIN_NARROWING_GAIN = PACKING_MULTIPLE / 2,
    SIFTED_AT = CODEC_WORK_BYTES / 2, /* where the words wait between the two steps */
};

struct trailer {
    uint16_t word_bytes;
    uint8_t is_sifted;
    struct dictionary dictionary; /* `code_bits` is 0 unless the words are narrowed */
};

const struct codec_kernels *codec_best(void)
{
    const struct codec_kernels *vector = arch_vector_codec();
    return vector ? vector : &codec_scalar;
}

bool codec_is_zero(const uint32_t *piece)
{
    static const char zeros[PAGE_BYTES];
    for (size_t offset = 0; offset < PIECE_BYTES; offset += sizeof zeros)
        if (memcmp((const char *)piece + offset, zeros, sizeof zeros) != 0)
            return false;
    return true;
}

struct sample {
    unsigned zeros;
    uint16_t counts[UINT8_MAX + 1]; /* by top byte */
    uint8_t tops[SAMPLES + 1];      /* those that occur */
    unsigned top_count;
};

static void take_sample(const uint32_t *piece, struct sample *sample)
{
    unsigned zeros = 0;
    unsigned top_count = 0;
    for (size_t i = 0; i < SAMPLES; i++) {
        uint32_t word = piece[i * SAMPLE_STRIDE];
        zeros += word == 0;
        sample->tops[top_count] = (uint8_t)(word >> 24);
        top_count += sample->counts[word >> 24]++ == 0;
    }
    sample->zeros = zeros;
    sample->top_count = top_count;
}

/* Takes it out of the sample, and returns how often it occurred. */
static unsigned take_most_common(struct sample *sample, uint8_t *top)
{
    unsigned most = 0;
    for (size_t i = 0; i < sample->top_count; i++)
        most = (unsigned)max_u64(most, sample->counts[sample->tops[i]] << 8 | sample->tops[i]);
    *top = (uint8_t)most;
    sample->counts[*top] = 0;
    return most >> 8;
}

/* The size of a piece that takes this many bits for the words in its sample. */
static size_t scaled_up(size_t bits)
{
    return bits * (PIECE_WORDS / SAMPLES) / 8;
}

/* Chooses the steps, and returns the size that the words should come to. */
static size_t plan(const uint32_t *piece, struct trailer *trailer)
{
    struct sample sample = {0};
    take_sample(piece, &sample);
    trailer->is_sifted = sample.zeros >= MIN_SIFTED_ZEROS;
    size_t words = SAMPLES;
    if (trailer->is_sifted) {
        words -= sample.zeros;
        sample.counts[0] = (uint16_t)(sample.counts[0] - sample.zeros);
    }

    size_t best = scaled_up(32 * words);
    size_t worthwhile = sub_sat(best, MIN_NARROWING_GAIN);
    size_t uncoded = words;
    for (unsigned bits = 1, code = 1; bits <= MAX_CODE_BITS; bits++) {
        for (; code < 1U << bits; code++)
            uncoded -= take_most_common(&sample, &trailer->dictionary.tops[code]);
        size_t bytes = scaled_up((24 + bits) * words + 8 * uncoded);
        if (bytes < best && bytes < worthwhile) {
            best = bytes;
            trailer->dictionary.code_bits = (uint8_t)bits;
        }
    }
    return best;
}

static size_t tail_bytes(const struct trailer *trailer)
{
    return (trailer->is_sifted ? PIECE_BITMAP_BYTES : 0) + sizeof *trailer;
}

static size_t groups_for(size_t words)
{
    return round_up(words, GROUP_WORDS) / GROUP_WORDS;
}

/* Returns the size of the words. Amends the plan if they cannot be narrowed after all. */
static size_t pack_words(const struct codec_kernels *kernels, const uint32_t *piece,
                         struct trailer *trailer, uint8_t *work, uint8_t *bitmap)
{
    if (trailer->dictionary.code_bits) {
        const uint32_t *words = piece;
        size_t count = PIECE_WORDS;
        if (trailer->is_sifted) {
            uint32_t *sifted = (uint32_t *)(work + SIFTED_AT);
            count = kernels->sift(piece, sifted, bitmap);
            memset(sifted + count, 0, GROUP_BYTES);
            words = sifted;
        }
        size_t bytes = kernels->narrow(words, groups_for(count), trailer->dictionary, work);
        if (bytes)
            return bytes;
        trailer->dictionary.code_bits = 0;
    }
    return trailer->is_sifted ? kernels->sift(piece, (uint32_t *)work, bitmap) * sizeof *piece
                              : PIECE_BYTES;
}

size_t codec_pack(const struct codec_kernels *kernels, const uint32_t *piece, void *work)
{
    struct trailer trailer = {0};
    size_t expected = plan(piece, &trailer);
    if (expected + tail_bytes(&trailer) > MAX_PACKED_PIECE_BYTES)
        return PIECE_BYTES;
    uint8_t bitmap[PIECE_BITMAP_BYTES];
    size_t word_bytes = pack_words(kernels, piece, &trailer, work, bitmap);
    size_t bytes = round_up(word_bytes + tail_bytes(&trailer), PACKING_MULTIPLE);
    if (bytes > MAX_PACKED_PIECE_BYTES)
        return PIECE_BYTES;

    char *tail = (char *)work + bytes - tail_bytes(&trailer);
    trailer.word_bytes = (uint16_t)word_bytes;
    memset((char *)work + word_bytes, 0, bytes - tail_bytes(&trailer) - word_bytes);
    if (trailer.is_sifted)
        memcpy(tail, bitmap, sizeof bitmap);
    memcpy((char *)work + bytes - sizeof trailer, &trailer, sizeof trailer);
    return bytes;
}

static size_t count_bits(const uint8_t *bitmap)
{
    size_t count = 0;
    for (size_t offset = 0; offset < PIECE_BITMAP_BYTES; offset += sizeof(uint64_t)) {
        uint64_t bits;
        memcpy(&bits, bitmap + offset, sizeof bits);
        count += (size_t)__builtin_popcountll(bits);
    }
    return count;
}

bool codec_unpack(const struct codec_kernels *kernels, uint32_t *piece, size_t bytes)
{
    struct trailer trailer;
    memcpy(&trailer, (char *)piece + bytes - sizeof trailer, sizeof trailer);
    if (trailer.word_bytes + tail_bytes(&trailer) > bytes ||
        trailer.dictionary.code_bits > MAX_CODE_BITS)
        return false;
    uint8_t bitmap[PIECE_BITMAP_BYTES];
    size_t count = PIECE_WORDS;
    if (trailer.is_sifted) {
        memcpy(bitmap, (char *)piece + bytes - tail_bytes(&trailer), sizeof bitmap);
        count = count_bits(bitmap);
    }
    bool is_whole = trailer.dictionary.code_bits
                        ? kernels->widen((uint8_t *)piece, trailer.word_bytes, groups_for(count),
                                         trailer.dictionary)
                        : trailer.word_bytes == count * sizeof *piece;
    if (is_whole && trailer.is_sifted)
        kernels->unsift(piece, count, bitmap);
    return is_whole;
}
