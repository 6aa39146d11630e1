#include "job/event_ring.h"

#include "base/hash.h"
#include "base/sys.h"

#include <string.h>

enum { OFFSET_BITS = 24, MOST_ORIGINS = MAX_ORIGINS / 8 * 7 };

#define OFFSET_MASK (((uint64_t)1 << OFFSET_BITS) - 1)
#define HEAD_BYTES offsetof(struct origin_facts, texts)

void journal_post(struct journal *journal, struct journal_event event)
{
    bool allocates = event.type <= JOURNAL_TENSOR;
    uint64_t room = allocates ? JOURNAL_SLOTS / 2 : JOURNAL_SLOTS;
    uint64_t number = journal->claimed;
    do {
        if (minus(number, journal->taken) >= room) {
            ++*(allocates ? &journal->dropped_allocations : &journal->dropped_others);
            return;
        }
    } while (!atomic_compare_exchange_weak(&journal->claimed, &number, number + 1));
    struct journal_slot *slot = &journal->slots[number % JOURNAL_SLOTS];
    slot->event = event;
    atomic_store_explicit(&slot->number, number + 1, memory_order_release);
}

bool journal_take(struct journal *journal, struct journal_event *event)
{
    uint64_t number = journal->taken;
    const struct journal_slot *slot = &journal->slots[number % JOURNAL_SLOTS];
    if (slot->number != number + 1)
        return false;
    *event = slot->event;
    atomic_store_explicit(&journal->taken, number + 1, memory_order_release);
    return true;
}

void journal_skip(struct journal *journal)
{
    if (journal->taken < journal->claimed)
        journal->taken++;
}

static uint64_t hash_facts(const struct origin_facts *facts, bool by_instance)
{
    uint64_t hash = hash_mix(hash_mix(facts->position, facts->phase), facts->flags);
    hash = hash_mix(hash, by_instance ? facts->instance : 0);
    for (size_t i = 0; i < ORIGIN_TEXTS; i++)
        hash = hash_text(hash, facts->texts[i]);
    return (hash | (OFFSET_MASK + 1)) & ~OFFSET_MASK;
}

/* Where it lies; ORIGIN_TEXT_BYTES if there is no room. */
static uint32_t write_facts(struct journal *journal, const struct origin_facts *facts)
{
    size_t bytes = HEAD_BYTES;
    for (size_t i = 0; i < ORIGIN_TEXTS; i++)
        bytes += strlen(facts->texts[i]) + 1;
    if (journal->origin_count >= MOST_ORIGINS || journal->text_used + bytes > ORIGIN_TEXT_BYTES)
        return ORIGIN_TEXT_BYTES;
    uint32_t offset = atomic_fetch_add(&journal->text_used, (uint32_t)bytes);
    if (offset + bytes > ORIGIN_TEXT_BYTES)
        return ORIGIN_TEXT_BYTES;
    memcpy(journal->text + offset, facts, HEAD_BYTES);
    char *next = journal->text + offset + HEAD_BYTES;
    for (size_t i = 0; i < ORIGIN_TEXTS; i++)
        next = stpcpy(next, facts->texts[i]) + 1;
    journal->origin_count++;
    return offset;
}

uint16_t journal_name_origin(struct journal *journal, const struct origin_facts *facts)
{
    /* A job that makes modules as it goes must not fill the table with them. */
    uint64_t hash = hash_facts(facts, journal->origin_count < MAX_ORIGINS / 2);
    uint32_t offset = ORIGIN_TEXT_BYTES;
    for (uint64_t probe = 0; probe < MAX_ORIGINS; probe++) {
        uint16_t origin = (uint16_t)(((hash >> (OFFSET_BITS + 1)) + probe) % MAX_ORIGINS);
        if (origin == ORIGIN_UNKNOWN)
            continue;
        uint64_t found = journal->origins[origin];
        if (!found && offset == ORIGIN_TEXT_BYTES)
            offset = write_facts(journal, facts);
        if (!found && offset == ORIGIN_TEXT_BYTES)
            break;
        if ((!found &&
             atomic_compare_exchange_strong(&journal->origins[origin], &found, hash | offset)) ||
            (found & ~OFFSET_MASK) == hash)
            return origin;
    }
    return ORIGIN_UNKNOWN;
}

void journal_read_origin(const struct journal *journal, uint16_t origin, struct origin_facts *facts)
{
    memset(facts, 0, sizeof *facts);
    uint64_t slot = origin < MAX_ORIGINS ? journal->origins[origin] : 0;
    size_t offset = slot & OFFSET_MASK;
    if (!slot || offset + HEAD_BYTES > ORIGIN_TEXT_BYTES)
        return;
    memcpy(facts, journal->text + offset, HEAD_BYTES);
    facts->phase %= PHASE_COUNT;
    offset += HEAD_BYTES;
    for (size_t i = 0; i < ORIGIN_TEXTS && offset < ORIGIN_TEXT_BYTES; i++) {
        size_t most = min_u64(LONGEST_ORIGIN_TEXT - 1, ORIGIN_TEXT_BYTES - offset);
        size_t length = strnlen(journal->text + offset, most);
        memcpy(facts->texts[i], journal->text + offset, length);
        offset += length + 1;
    }
}
