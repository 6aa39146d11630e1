/* Counts what could be swapped. It needs no pause, as nothing depends on its being exact. */
#include "runtime/swap/state.h"
#include "runtime/swap/stillness.h"
#include "runtime/swap/swap_files.h"

static uint64_t *tally_for(struct swap_census *census, const struct piece *piece)
{
    enum range_kind kind = piece->range.kind;
    return kind == RANGE_STATIC                         ? &census->static_data
           : kind == RANGE_FILE                         ? &census->written_files
           : kind == RANGE_PYTHON || kind == RANGE_HEAP ? &census->small_objects
                                                        : &census->allocators;
}

static void count(const struct survey *survey, struct swap_census *census)
{
    uint64_t away = 0;
    struct pages pages;
    for (struct piece piece = {0}; survey_next_piece(piece.range.end, &piece);) {
        bool is_untrusted = piece.range.kind == RANGE_UNTRUSTED;
        if (!(is_untrusted || piece_can_be_written_out(&piece)) ||
            !survey_pages(piece.range.start, piece.range.end, &pages))
            continue;
        bool is_swapped = piece.range.flags & RANGE_SWAPPED;
        uint64_t resident = pages_written(&pages) + (is_swapped ? pages.bytes_in[PAGE_CLEAN] : 0);
        *tally_for(census, &piece) += resident;
        if (is_untrusted)
            census->untrusted += resident;
        else if (swap_is_safe(survey) && !piece_is_near_device(&piece))
            census->swappable += resident;
        away += is_swapped ? pages.bytes_in[PAGE_ABSENT] : 0;
    }
    census->has_device = survey->has_device;
    census->away = min_u64(away, swap_files_bytes());
}

struct swap_census swap_count(void)
{
    struct swap_census census = {0};
    lock_acquire(&swap.lock);
    if (gate_close()) {
        const struct survey *survey = swap_look_around();
        if (survey)
            count(survey, &census);
        gate_open();
    }
    lock_release(&swap.lock);
    return census;
}
