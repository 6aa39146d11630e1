#include "tools/explain/find/key_search.h"

#include "base/sys.h"

#include <string.h>

enum { MAX_FORMATS = 255, BUCKET_BITS = 14, LONGEST_MESSAGE = 1024 };

/* Folds the case of letters. It also pairs up some signs, which costs nothing but a comparison. */
#define FOLD 0x2020202020202020

static struct entry {
    char key[64];
    size_t length;
    uint64_t head, head_mask; /* the key's first eight bytes */
    struct regex *then, *line, *unless;
    size_t rejected_line; /* so that a line full of one key is tried once */
    uint8_t next;
} entries[MAX_FORMATS + 1]; /* numbered from one */

/* The first entry for each hash of a key's first four bytes. */
static uint8_t buckets[1 << BUCKET_BITS];

static size_t bucket_of(const char *text)
{
    uint32_t head = 0;
    memcpy(&head, text, sizeof head);
    return (head | (uint32_t)FOLD) * 0x9e3779b1U >> (32 - BUCKET_BITS);
}

static uint64_t head_of(const char *text)
{
    uint64_t head = 0;
    memcpy(&head, text, sizeof head);
    return head | FOLD;
}

static void index_formats(void)
{
    CHECK(format_count <= MAX_FORMATS);
    for (size_t number = format_count; number > 0; number--) {
        const struct format *format = &formats[number - 1];
        struct entry *entry = &entries[number];
        CHECK(strlen(format->key) < sizeof entry->key);
        for (const char *c = format->key; *c; c++)
            if (survives_squeezing(*c))
                entry->key[entry->length++] = *c;
        CHECK(entry->length >= sizeof(uint32_t));
        memset(&entry->head_mask, 0xff, min_u64(entry->length, sizeof entry->head_mask));
        entry->head = head_of(entry->key) & entry->head_mask;
        entry->then = format->then ? regex_of(format->then, REGEX_SQUEEZED_ANCHORED) : NULL;
        entry->line = format->line ? regex_of(format->line, REGEX_PLAIN) : NULL;
        entry->unless = format->unless ? regex_of(format->unless, REGEX_PLAIN) : NULL;
        entry->next = buckets[bucket_of(entry->key)];
        buckets[bucket_of(entry->key)] = (uint8_t)number;
    }
}

static bool has_key(const struct entry *entry, const char *text, size_t available)
{
    if ((head_of(text) & entry->head_mask) != entry->head || entry->length > available)
        return false;
    for (size_t at = sizeof entry->head; at < entry->length; at += sizeof entry->head) {
        size_t from = min_u64(at, entry->length - sizeof entry->head);
        if (head_of(text + from) != head_of(entry->key + from))
            return false;
    }
    return true;
}

void key_search_run(const struct window *window, void (*visit)(void *, const struct hit *),
                    void *context)
{
    if (!entries[1].length)
        index_formats();
    for (size_t number = 1; number <= format_count; number++)
        entries[number].rejected_line = SIZE_MAX;
    const char *text = window->squeezed;
    size_t line = window->first_new, length = window->lines[window->count].squeezed;
    size_t end = window->lines[window->end_new].squeezed;
#pragma GCC unroll 4
    for (size_t at = window->lines[line].squeezed; at < end; at++) {
        size_t number = buckets[bucket_of(text + at)];
        for (; __builtin_expect(number != 0, 0); number = entries[number].next) {
            if (!has_key(&entries[number], text + at, length - at))
                continue;
            while (window->lines[line + 1].squeezed <= at)
                line++;
            visit(context,
                  &(struct hit){&formats[number - 1], line, at, at + entries[number].length});
        }
    }
}

static bool accepts(const struct entry *entry, struct slice line)
{
    return (!entry->line || regex_match(entry->line, line)) &&
           (!entry->unless || !regex_match(entry->unless, line));
}

/* A key that was wrapped brings its second line along. */
static bool accepts_line(const struct entry *entry, const struct window *window,
                         const struct hit *hit)
{
    struct slice line = window_text(window, hit->line);
    if (hit->end <= window->lines[hit->line + 1].squeezed)
        return accepts(entry, (struct slice){line.start, line.length - 1});
    char joined[2 * LONGEST_LINE];
    struct slice next = window_text(window, hit->line + 1);
    memcpy(joined, line.start, line.length - 1);
    memcpy(joined + line.length - 1, next.start, next.length - 1);
    return accepts(entry, (struct slice){joined, line.length + next.length - 2});
}

bool key_search_confirm(const struct window *window, const struct hit *hit)
{
    struct entry *entry = &entries[hit->format - formats + 1];
    struct slice text = {window->squeezed, min_u64(window->lines[window->count].squeezed,
                                                   hit->end + LONGEST_MESSAGE)};
    if (entry->rejected_line == hit->line ||
        (entry->then && !regex_match_from(entry->then, text, hit->end)))
        return false;
    if (!accepts_line(entry, window, hit)) {
        entry->rejected_line = hit->line;
        return false;
    }
    return true;
}

void key_search_take_figures(const struct hit *hit, struct log_figures *figures)
{
    const struct entry *entry = &entries[hit->format - formats + 1];
    if (entry->then)
        figures_take(figures, entry->then);
}
