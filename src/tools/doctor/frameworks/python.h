/* The user's Python, and the probe that runs in it. */
#pragma once

#include "tools/doctor/child.h"
#include "tools/doctor/gpu/survey.h"

struct python {
    const char *command; /* NULL if there is none */
    struct child listing;
};

/* `given` may be NULL. Exits if it is not, and cannot be run. */
void python_find(struct python *python, const char *given);

/* Its own line, and those of its frameworks. */
void check_python(const struct python *python, const struct gpus *gpus);
