#include "runtime/swap/state.h"

#include "runtime/swap/glibc_heaps.h"
#include "runtime/swap/stillness.h"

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
    if (survey)
        glibc_heaps_find(can_read);
    return survey;
}

bool swap_is_safe(const struct survey *survey)
{
    return !swap.is_forbidden && !survey->has_unseen_writer;
}
