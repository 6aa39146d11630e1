/*
 * A child inherits the swap file's mappings like any private ones, and a loan of the file keeps the
 * parent from changing what they show.
 */
#include "runtime/swap/state.h"
#include "runtime/swap/stillness.h"
#include "runtime/swap/swap_files.h"

static uint64_t forkers_mask, ranges_mask;
static const struct survey *at_fork;

static bool is_hidden(const struct range *range)
{
    return (range->flags & (RANGE_SWAPPED | RANGE_KEPT)) == RANGE_SWAPPED;
}

void swap_before_fork(void)
{
    uint64_t mask = sys_block_signals();
    lock_acquire(&swap.lock);
    forkers_mask = mask;
    spill_space_before_fork(&space_for_swap);
}

void swap_lock_ranges(void)
{
    uint64_t mask = ranges_lock();
    ranges_mask = mask;
    at_fork = ranges_have_swapped ? survey_take(swap.client) : NULL;
    if (at_fork)
        swap_files_identify();
    if (ranges_have_swapped)
        EACH_RANGE (part, 0, RANGES_LIMBO) {
            if (is_hidden(&part))
                SYS(SYS_madvise, part.start, part.end - part.start, MADV_DOFORK);
        }
}

/* By the survey, since something else may lie where a heap or a library was. */
static void hide_again(void)
{
    for (size_t i = 0; at_fork && i < at_fork->count; i++) {
        const struct mapping *mapping = &at_fork->mappings[i];
        bool is_swapped = swap_files_place_of(mapping, mapping->start, &(struct place){0});
        EACH_RANGE (part, mapping->start, is_swapped ? mapping->end : 0) {
            if (is_hidden(&part))
                SYS(SYS_madvise, part.start, part.end - part.start, MADV_DONTFORK);
        }
    }
}

void swap_unlock_ranges(bool in_child)
{
    hide_again();
    if (in_child)
        gate_after_fork_in_child();
    ranges_unlock(ranges_mask);
}

void swap_after_fork(bool in_child)
{
    uint64_t mask = forkers_mask;
    spill_space_after_fork(&space_for_swap, in_child);
    if (in_child) {
        swap_files_after_fork_in_child();
        survey_after_fork_in_child();
    }
    lock_release(&swap.lock);
    sys_set_signal_mask(mask);
}
