#include "tools/record/encoding.h"

#include "base/sys.h"

#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

/* Exact as a double, and far from overflowing a sum. */
#define LARGEST_NUMBER ((uint64_t)1 << 53)

uint32_t frame_checksum(const uint8_t *entries, size_t bytes)
{
    CHECK(entries);
    return XXH32(entries, bytes, 0);
}

static uint8_t *put_number(uint8_t *to, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *to++ = (uint8_t)(number | 0x80);
    *to++ = (uint8_t)number;
    return to;
}

size_t entry_encode(const struct entry *entry, uint64_t *clock, uint8_t to[MAX_ENTRY_BYTES])
{
    size_t numbers = MAX_ENTRY_NUMBERS;
    size_t texts = MAX_ENTRY_TEXTS;
    while (numbers && !entry->numbers[numbers - 1])
        numbers--;
    while (texts && !(entry->texts[texts - 1] && *entry->texts[texts - 1]))
        texts--;

    uint8_t *next = put_number(to, entry->type);
    next = put_number(next, sub_sat(entry->time, *clock));
    *clock = max_u64(*clock, entry->time);
    next = put_number(put_number(next, numbers), texts);
    for (size_t i = 0; i < numbers; i++)
        next = put_number(next, entry->numbers[i]);
    for (size_t i = 0; i < texts; i++) {
        const char *text = entry->texts[i] ? entry->texts[i] : "";
        next = mempcpy(next, text, strnlen(text, MAX_ORIGIN_TEXT - 1));
        *next++ = '\0';
    }
    return (size_t)(next - to);
}

struct cursor {
    const uint8_t *next, *end;
    bool broken;
};

static uint64_t get_number(struct cursor *cursor)
{
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64 && cursor->next < cursor->end; shift += 7) {
        uint8_t byte = *cursor->next++;
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return min_u64(number, LARGEST_NUMBER);
    }
    cursor->broken = true;
    return 0;
}

size_t entry_decode(const uint8_t *from, size_t bytes, uint64_t *clock, struct entry *entry)
{
    struct cursor cursor = {from, from + bytes, false};
    *entry = (struct entry){.type = (enum entry_type)min_u64(get_number(&cursor), ENTRY_TYPES)};
    entry->time = *clock = min_u64(*clock + get_number(&cursor), LARGEST_NUMBER);
    uint64_t numbers = get_number(&cursor);
    uint64_t texts = get_number(&cursor);
    for (uint64_t i = 0; i < numbers && !cursor.broken; i++) {
        uint64_t number = get_number(&cursor);
        if (i < MAX_ENTRY_NUMBERS)
            entry->numbers[i] = number;
    }
    for (uint64_t i = 0; i < texts && !cursor.broken; i++) {
        const uint8_t *end = memchr(cursor.next, '\0', (size_t)(cursor.end - cursor.next));
        if (!end)
            return 0;
        if (i < MAX_ENTRY_TEXTS)
            entry->texts[i] = (const char *)cursor.next;
        cursor.next = end + 1;
    }
    return cursor.broken ? 0 : (size_t)(cursor.next - from);
}
