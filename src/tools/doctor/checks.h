/* The doctor's lines: printed as they are found, or kept for one JSON object at the end. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* In order of gravity. */
enum verdict { VERDICT_OK, VERDICT_WARNING, VERDICT_FAILURE };

void checks_start(bool print_lines);

__attribute__((format(printf, 3, 4))) void check_result(enum verdict verdict, const char *check,
                                                        const char *format, ...);

/* What to do about the last result. Every warning and failure has one. */
__attribute__((format(printf, 1, 2))) void check_fix(const char *format, ...);

unsigned checks_count(enum verdict verdict);

/* Borrowed, until the next checks_start. */
json_t *checks_json(void);

/* Prints the last line, or the whole object. */
void checks_finish(void);
