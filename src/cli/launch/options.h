#pragma once

#include "cli/size.h"

struct run_options {
    struct size ram, gpu, overflow, disk;
    const char *spill_dir;
    bool keep_going, quiet;
    char **command;
};

/* Arguments win over OVERSPILL_ variables. Exits on an error or after --help. */
struct run_options run_options_parse(int argc, char **argv);
