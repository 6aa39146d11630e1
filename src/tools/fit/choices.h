/* What a user can do about a batch, and how `fit` says so. */
#pragma once

#include "tools/fit/model.h"

#include <stdio.h>

struct fit_request {
    uint64_t batch, iterations; /* `iterations` and `lr` are 0 if not given */
    double lr;
    char **command;
    bool json;
};

/* `speed` is that of the next tier, in bytes a second; 0 if there is none. */
void choices_print(const struct fit_request *request, const struct fit_model *model, uint64_t speed,
                   FILE *out);
