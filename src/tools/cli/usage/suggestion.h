/* Which name a mistyped word was meant to be. */
#pragma once

#include <stddef.h>

struct suggestion {
    const char *typed;
    size_t length;
    const char *best; /* NULL while no name is close */
    size_t distance;
};

/* Among equally close names, the first one wins. */
void suggestion_consider(struct suggestion *suggestion, const char *name);
