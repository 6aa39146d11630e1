/* The report of a profile, as text (print.c) and as JSON (json.c). */
#pragma once

#include "tools/report/findings/findings.h"

#include <jansson.h>
#include <stdio.h>

/* One screen. */
void report_print(const struct profile *profile, const struct findings *findings, FILE *out);

/* For scripts and for the page; docs/commands.md lists its fields. */
json_t *report_json(const struct profile *profile, const struct findings *findings);
