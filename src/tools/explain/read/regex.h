/* Regular expressions over bytes. A pattern lives as long as the program; not for threads. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct span {
    const char *start;
    size_t length;
};

enum pattern_kind {
    PATTERN_PLAIN,    /* ^ and $ match at each line */
    PATTERN_SQUEEZED, /* for text without white space: ignores case, and its own spaces */
    PATTERN_SQUEEZED_ANCHORED,
};

struct pattern;

/* `source` is a literal, and is compiled once. */
struct pattern *pattern_of(const char *source, enum pattern_kind kind);

bool pattern_match_from(struct pattern *pattern, struct span subject, size_t offset);

static inline bool pattern_match(struct pattern *pattern, struct span subject)
{
    return pattern_match_from(pattern, subject, 0);
}

/* Of the last match: a group by number, empty and NULL if it took no part. Group 0 is all of it. */
struct span pattern_group(const struct pattern *pattern, size_t number);

/* Of the last match: steps through the named groups that took part. `cursor` starts at zero. */
bool pattern_next_named(const struct pattern *pattern, size_t *cursor, const char **name,
                        struct span *value);

static inline bool contains(struct span subject, const char *source)
{
    return pattern_match(pattern_of(source, PATTERN_PLAIN), subject);
}

static inline struct span span_from(struct span whole, const char *start)
{
    return (struct span){start, whole.length - (size_t)(start - whole.start)};
}
