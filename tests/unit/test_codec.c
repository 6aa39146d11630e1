#include "unit/unit.h"

#include "engine/codec.h"

#include <string.h>

enum { SENTINEL = 0xa5, OVERRUN_WORDS = CODEC_OVERRUN_BYTES / sizeof(uint32_t) };

static uint32_t piece[PIECE_WORDS];
static uint32_t work[PIECE_WORDS + 2 * OVERRUN_WORDS];

/* Includes the words that compare equal to zero as floats, or unequal to themselves. */
static size_t fill_piece(uint64_t *seed, unsigned zero_percent)
{
    static const uint32_t awkward[] = {0x80000000, 0x7fc00000, 1, 0xffffffff};
    size_t nonzero = 0;
    for (size_t i = 0; i < PIECE_WORDS; i++) {
        uint64_t bits = random_next(seed);
        piece[i] = bits >> 60 ? (uint32_t)bits | 1 : awkward[bits % 4];
        if (random_below(seed, 100) < zero_percent)
            piece[i] = 0;
        nonzero += piece[i] != 0;
    }
    return nonzero;
}

static void round_trip(const struct codec *packer, const struct codec *unpacker)
{
    uint64_t seed = 2;
    for (unsigned zero_percent = 0; zero_percent <= 100; zero_percent += 4) {
        uint8_t bitmap[PIECE_BITMAP_BYTES];
        size_t count = fill_piece(&seed, zero_percent);
        assert_int_equal(packer->count_nonzero(piece), count);

        memset(work, SENTINEL, sizeof work);
        packer->pack(piece, work, bitmap);
        assert_int_equal(codec_bitmap_count(bitmap), count);
        assert_int_equal(work[count + OVERRUN_WORDS] & 0xff, SENTINEL);

        memset(work + count, SENTINEL, sizeof work - count * sizeof *work);
        unpacker->unpack(work, count, bitmap);
        assert_memory_equal(work, piece, sizeof piece);
        assert_int_equal(work[PIECE_WORDS] & 0xff, SENTINEL);
        assert_int_equal(packer->checksum(piece, seed), unpacker->checksum(work, seed));
    }
}

TEST(scalar_is_lossless)
{
    round_trip(&codec_scalar, &codec_scalar);
}

TEST(avx2_agrees_with_scalar)
{
    const struct codec *avx2 = codec_avx2();
    if (!avx2) {
        skip();
        return;
    }
    assert_ptr_equal(codec_best(), avx2);
    round_trip(avx2, avx2);
    round_trip(avx2, &codec_scalar);
    round_trip(&codec_scalar, avx2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scalar_is_lossless),
        cmocka_unit_test(avx2_agrees_with_scalar),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
