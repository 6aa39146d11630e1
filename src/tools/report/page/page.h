/* The report as one HTML page that needs no other file and no network. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

/* Takes the object that `report --json` prints. False if the page could not be written whole. */
bool page_write(const json_t *report, FILE *out);
