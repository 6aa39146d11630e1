/*
 * The analysis behind `overspill explain`. read/ turns bytes into lines, find/ picks the failure
 * and its figures from them, and judge/ works out the cause and the advice.
 */
#pragma once

#include "tools/explain/judge/advice.h"

#include <stdio.h>

struct explanation {
    uint64_t line_number; /* zero if the log shows no failure */
    struct text quote;
    struct context context;
    struct verdict verdict;
    struct advice advice;
};

/* NULL, or why the input is not a log that can be read. */
const char *explanation_read(struct explanation *explanation, int descriptor);

void explanation_print(const struct explanation *explanation, FILE *out);
void explanation_print_json(const struct explanation *explanation, FILE *out);
