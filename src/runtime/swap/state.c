#include "runtime/swap/state.h"

#include "runtime/swap/found.h"
#include "runtime/swap/glibc_heaps.h"
#include "runtime/swap/static_data.h"
#include "runtime/swap/stillness.h"
#include "runtime/swap/swap_files.h"

struct swap swap = {.lock.rank = RANK_SWAP};

void swap_init(const struct swap_client *client)
{
    swap.client = client;
}

void swap_forbid(void)
{
    gate_enter(); /* waits for a round that has begun */
    swap.is_forbidden = true;
    gate_leave();
}

static bool can_read(uintptr_t address)
{
    const struct mapping *mapping = survey_mapping_at(address);
    return mapping && mapping->writable && !mapping->inode && !swap.client->owns((char *)address);
}

const struct survey *swap_look_around(void)
{
    DEBUG_CHECK(lock_held(&swap.lock));
    const struct survey *survey = ranges_are_complete() ? survey_take(swap.client) : NULL;
    if (survey) {
        found_clear();
        glibc_heaps_find(can_read);
        static_data_find(survey);
    }
    return survey;
}

static void amend(const struct survey *survey, struct range part)
{
    const struct mapping *end = survey->mappings + survey->count;
    struct place place;
    for (const struct mapping *mapping = survey_mapping_after(part.start);
         mapping && mapping < end && mapping->start < part.end; mapping++) {
        struct range other = {max_u64(mapping->start, part.start), min_u64(mapping->end, part.end),
                              .flags = part.flags & RANGE_KEPT};
        if (swap_files_place_of(mapping, other.start, &place))
            continue;
        if (other.flags)
            ranges_put(other);
        else
            ranges_cut(other.start, other.end);
    }
}

void swap_forget_what_has_gone(uintptr_t start, uintptr_t end)
{
    const struct survey *survey = NULL;
    EACH_RANGE (part, start, end) {
        if (!range_is_found(&part) || !(part.flags & RANGE_SWAPPED))
            continue;
        if (!survey) {
            survey = survey_take(swap.client);
            if (!survey)
                return;
            swap_files_identify();
        }
        amend(survey, part);
    }
}

bool swap_is_safe(const struct survey *survey)
{
    return !swap.is_forbidden && !survey->has_unseen_writer;
}
