#include "setup/text/size.h"

#include "base/sys.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define LARGEST_SIZE ((double)((uint64_t)1 << 56))

static const char prefixes[] = "KMGTP";

static const char *skip_space(const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

/* Not strtod, which also takes signs, exponents, hexadecimal and "inf". */
static const char *parse_decimal(const char *text, double *value)
{
    double scale = 1;
    bool has_digits = false;
    *value = 0;
    for (bool after_point = false;; text++) {
        if (*text == '.' && !after_point) {
            after_point = true;
        } else if (isdigit((unsigned char)*text)) {
            *value = *value * 10 + (*text - '0');
            scale *= after_point ? 10 : 1;
            has_digits = true;
        } else {
            *value /= scale;
            return has_digits ? text : NULL;
        }
    }
}

const char *size_parse(const char *text, struct size *size)
{
    static const char expected[] = "expected a size such as 1G, 1.5GiB, 1536m or 80%";
    double value = 0;
    text = parse_decimal(skip_space(text), &value);
    if (!text)
        return expected;
    text = skip_space(text);
    *size = (struct size){.given = true};
    if (*text == '%') {
        size->fraction = value / 100;
        return *skip_space(text + 1) ? expected
               : value > 100         ? "a percentage is at most 100"
                                     : NULL;
    }

    const char *prefix = *text ? strchr(prefixes, toupper((unsigned char)*text)) : NULL;
    if (prefix) {
        value *= (double)(KIB << 10 * (prefix - prefixes));
        text += tolower((unsigned char)text[1]) == 'i' ? 2 : 1;
    }
    text += tolower((unsigned char)*text) == 'b';
    if (*skip_space(text))
        return expected;
    if (!(value <= LARGEST_SIZE))
        return "that is more than any machine has";
    size->bytes = (uint64_t)value;
    return NULL;
}

uint64_t size_bytes(struct size size, uint64_t whole)
{
    return size.bytes + (uint64_t)(size.fraction * (double)whole);
}

struct size_text size_format(uint64_t bytes)
{
    struct size_text result;
    double value = (double)bytes / KIB;
    size_t prefix = 0;
    for (; value >= 1023.5 && prefixes[prefix + 1]; prefix++)
        value /= KIB;
    if (bytes < KIB)
        (void)snprintf(result.text, sizeof result.text, "%" PRIu64 " B", bytes);
    else
        (void)snprintf(result.text, sizeof result.text, "%.*f %ciB", prefix < 2 ? 0 : 2, value,
                       prefixes[prefix]);
    return result;
}

struct size_text size_format_option(uint64_t bytes)
{
    struct size_text result;
    bool in_gib = bytes > 4 * GIB || round_up(bytes, 64 * MIB) % GIB == 0;
    uint64_t count = in_gib ? round_up(bytes, GIB) / GIB : round_up(bytes, 64 * MIB) / MIB;
    (void)snprintf(result.text, sizeof result.text, "%" PRIu64 "%c", count, in_gib ? 'G' : 'M');
    return result;
}
