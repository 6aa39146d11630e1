#include "tools/doctor/checks.h"

#include "setup/text/terminal.h"
#include "setup/text/text.h"

#include <stdio.h>
#include <string.h>

enum { VERDICT_WIDTH = 8, CHECK_WIDTH = 12 };

static const char *const verdict_names[] = {
    [VERDICT_OK] = "ok", [VERDICT_WARNING] = "warning", [VERDICT_FAILURE] = "failure"};

static json_t *report, *latest;
static unsigned counts[VERDICT_FAILURE + 1];
static bool printing;

void checks_start(bool print_lines)
{
    printing = print_lines;
    memset(counts, 0, sizeof counts);
    json_decref(report);
    report = json_pack("{s:s, s:[]}", "status", verdict_names[VERDICT_OK], "checks");
}

static void print_result(enum verdict verdict, const char *check, const char *message)
{
    const struct palette *colour = palette_for(stdout);
    const char *const colours[] = {[VERDICT_OK] = colour->good,
                                   [VERDICT_WARNING] = colour->warning,
                                   [VERDICT_FAILURE] = colour->bad};
    printf("%s%-*s%s %-*s %s\n", colours[verdict], VERDICT_WIDTH, verdict_names[verdict],
           colour->reset, CHECK_WIDTH, check, message);
}

void check_result(enum verdict verdict, const char *check, const char *format, ...)
{
    struct text message = {0};
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&message, format, arguments);
    va_end(arguments);
    text_make_printable(&message);

    counts[verdict]++;
    if (verdict != VERDICT_OK && (verdict == VERDICT_FAILURE || !counts[VERDICT_FAILURE]))
        json_object_set_new(report, "status", json_string(verdict_names[verdict]));
    latest = json_pack("{s:s, s:s, s:s, s:n}", "name", check, "status", verdict_names[verdict],
                       "message", message.chars, "fix");
    json_array_append_new(json_object_get(report, "checks"), latest);
    if (printing)
        print_result(verdict, check, message.chars);
}

void check_fix(const char *format, ...)
{
    struct text fix = {0};
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&fix, format, arguments);
    va_end(arguments);
    text_make_printable(&fix);

    json_object_set_new(latest, "fix", json_string(fix.chars));
    if (printing)
        printf("%*s fix: %s\n", VERDICT_WIDTH + 1 + CHECK_WIDTH, "", fix.chars);
}

unsigned checks_count(enum verdict verdict)
{
    return counts[verdict];
}

json_t *checks_json(void)
{
    return report;
}

void checks_finish(void)
{
    unsigned failures = counts[VERDICT_FAILURE];
    unsigned warnings = counts[VERDICT_WARNING];
    if (printing)
        printf("\n%u failure%s, %u warning%s", failures, plural(failures), warnings,
               plural(warnings));
    else
        (void)json_dumpf(report, stdout, JSON_INDENT(2));
    putchar('\n');
}
