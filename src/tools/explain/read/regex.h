/* Regular expressions over bytes. A pattern lives as long as the program; not for threads. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct slice {
    const char *start;
    size_t length;
};

enum regex_kind {
    REGEX_PLAIN,    /* ^ and $ match at each line */
    REGEX_SQUEEZED, /* for text without white space: ignores case, and its own spaces */
    REGEX_SQUEEZED_ANCHORED,
};

struct regex;

/* `source` is a literal, and is compiled once. */
struct regex *regex_of(const char *source, enum regex_kind kind);

bool regex_match_from(struct regex *pattern, struct slice subject, size_t offset);

static inline bool regex_match(struct regex *pattern, struct slice subject)
{
    return regex_match_from(pattern, subject, 0);
}

/* Of the last match: a group by number, empty and NULL if it took no part. Group 0 is all of it. */
struct slice regex_group(const struct regex *pattern, size_t number);

/* Of the last match: steps through the named groups that took part. `cursor` starts at zero. */
bool regex_next_named(const struct regex *pattern, size_t *cursor, const char **name,
                      struct slice *value);

static inline bool contains(struct slice subject, const char *source)
{
    return regex_match(regex_of(source, REGEX_PLAIN), subject);
}

static inline struct slice slice_from(struct slice whole, const char *start)
{
    return (struct slice){start, whole.length - (size_t)(start - whole.start)};
}
