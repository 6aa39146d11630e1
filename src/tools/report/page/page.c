#include "tools/report/page/page.h"

#include <string.h>

/* The build turns each file into a list of its bytes. */
static const unsigned char markup[] = {
#include "page.html.inc"
    0};
static const unsigned char style[] = {
#include "page.css.inc"
    0};
/* Each script uses only those before it. */
static const unsigned char script[] = {
#include "text.js.inc"

#include "plot.js.inc"

#include "timeline.js.inc"

#include "peak.js.inc"

#include "page.js.inc"
    0};

/* Only '<' can end a script element or open a comment in it, and JSON has it only in strings. */
static int write_escaped(const char *json, size_t size, void *out)
{
    for (size_t i = 0; i < size; i++)
        if ((json[i] == '<' ? fputs("\\u003c", out) : fputc(json[i], out)) == EOF)
            return -1;
    return 0;
}

/* Writes the markup as far as the marker, and moves past that. */
static bool write_up_to(const char *marker, const char **rest, FILE *out)
{
    const char *start = *rest;
    const char *end = strstr(start, marker);
    if (!end)
        return false;
    *rest = end + strlen(marker);
    return fwrite(start, 1, (size_t)(end - start), out) == (size_t)(end - start);
}

bool page_write(const json_t *report, FILE *out)
{
    const size_t format = JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15);
    const char *rest = (const char *)markup;
    return write_up_to("{{style}}", &rest, out) && fputs((const char *)style, out) != EOF &&
           write_up_to("{{report}}", &rest, out) &&
           json_dump_callback(report, write_escaped, out, format) == 0 &&
           write_up_to("{{script}}", &rest, out) && fputs((const char *)script, out) != EOF &&
           fputs(rest, out) != EOF && fflush(out) == 0;
}
