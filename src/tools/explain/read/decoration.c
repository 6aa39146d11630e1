#include "tools/explain/read/decoration.h"

#include "base/sys.h"

#include <string.h>

enum { LONGEST_PREFIX = 64, MAX_PREFIXES = 6, SHORTEST_TIME = 8 };

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_letter(char c)
{
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
}

size_t copy_without_colours(char *out, const char *line, size_t length)
{
    static const char in_json[] = "\\u001b";
    bool has_backslash = memchr(line, '\\', length);
    size_t kept = 0;
    for (size_t at = 0; at < length;) {
        if (!has_backslash && line[at] != '\033') {
            const char *escape = memchr(line + at, '\033', length - at);
            size_t plain = escape ? (size_t)(escape - line) - at : length - at;
            memcpy(out + kept, line + at, plain);
            kept += plain;
            at += plain;
            continue;
        }
        if (line[at] == '\033') {
            at++;
        } else if (line[at] == '\\' && length - at >= sizeof in_json &&
                   memcmp(line + at, in_json, sizeof in_json - 1) == 0) {
            at += sizeof in_json - 1;
        } else {
            out[kept++] = line[at++];
            continue;
        }
        if (at == length || (line[at] != '[' && line[at] != '('))
            continue;
        for (at++; at < length && line[at] >= '0' && line[at] <= '?';)
            at++;
        at++;
    }
    return kept;
}

static uint32_t identify(const char *name, const char *end)
{
    uint32_t hash = 0;
    for (; name < end; name++)
        hash = hash * 33 + (unsigned char)*name;
    return hash << 1 | 1;
}

/* Each of these returns the end of the prefix, or NULL. */

/* "[rank3]:", "[1,3]<stderr>:", "[12:00:01 INFO]", "(Worker pid=7)" */
static const char *skip_bracketed(const char *start, const char *end, uint32_t *rank)
{
    const char *close = memchr(start, *start == '[' ? ']' : ')', (size_t)(end - start));
    if (!close || close + 1 == end || start[1] == '[')
        return NULL;
    size_t length = (size_t)(close - start);
    const char *after = close + 1;
    if (*after == '<' && end - after >= 9 && after[8] == ':')
        after += 8;
    bool is_rank = *after == ':' || (length > 5 && memcmp(start + 1, "rank", 4) == 0);
    if (*start == '(') {
        if (!memchr(start, '=', length) || !memmem(start, length, "pid=", 4))
            return NULL;
        is_rank = true;
    }
    bool is_shape = is_digit(start[1]) && memchr(start, ',', length) && !memchr(start, ':', length);
    if (!is_rank && (is_shape || *after != ' '))
        return NULL;
    if (is_rank && !memchr(start, ':', length))
        *rank = identify(start, close);
    return after + (*after == ':');
}

/* "2024-01-31T12:00:01.5Z", "12:00:01,500" */
static const char *skip_time(const char *start, const char *end)
{
    size_t separators = 0;
    const char *c = start;
    for (; c < end && *c != ' ' && *c != '\t'; c++) {
        if (is_digit(*c))
            continue;
        if (*c == ':' || *c == '-' || *c == '/')
            separators++;
        else if (*c != '.' && *c != ',' && *c != 'T' && *c != 'Z' && *c != '+')
            return NULL;
    }
    return separators >= 2 && c - start >= SHORTEST_TIME ? c : NULL;
}

/* "3: " from srun, "node-2: " from pdsh, "trainer-1 | " from Compose */
static const char *skip_label(const char *start, const char *end, uint32_t *rank)
{
    const char *c = start;
    while (c < end && (is_letter(*c) || is_digit(*c) || *c == '-' || *c == '_'))
        c++;
    const char *name_end = c;
    while (c < end && *c == ' ')
        c++;
    if (name_end == start || c == end || (c + 1 < end && c[1] != ' '))
        return NULL;
    if (*c == ':' ? c > name_end || !is_digit(c[-1]) : *c != '|' || is_digit(*start))
        return NULL;
    *rank = identify(start, name_end);
    return c + 1;
}

size_t prefix_length(const char *line, size_t length, uint32_t *rank)
{
    const char *rest = line, *line_end = line + length;
    for (size_t count = 0; count < MAX_PREFIXES; count++) {
        const char *start = rest, *after = NULL;
        while (start < line_end && (*start == ' ' || *start == '\t'))
            start++;
        if (start == line_end)
            break;
        const char *end = start + min_u64((size_t)(line_end - start), LONGEST_PREFIX);
        if (*start == '[' || *start == '(')
            after = skip_bracketed(start, end, rank);
        else if (is_digit(*start))
            after = skip_time(start, end);
        if (!after)
            after = skip_label(start, end, rank);
        if (!after)
            break;
        rest = after;
    }
    return (size_t)(rest - line);
}
