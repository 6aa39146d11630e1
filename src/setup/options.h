#pragma once

#include "setup/text/size.h"

struct run_options {
    struct size ram, gpu, overflow, disk;
    const char *spill_dir, *record;
    bool keep_going, quiet;
    bool is_probe; /* to be stopped once it has shown what it needs */
    char **command;
};
