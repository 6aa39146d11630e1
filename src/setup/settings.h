/* From the user's options, and what the machine has, to the job's budgets and spill folder. */
#pragma once

#include "job/job.h"
#include "setup/text/size.h"

struct run_options {
    struct size ram, gpu, overflow, disk;
    const char *spill_dir, *record;
    bool keep_going, quiet;
    bool is_probe; /* to be stopped once it has shown what it needs */
    char **command;
};

/* Fills in what the user has left open from what the machine has. NULL, or what is wrong. */
const char *settings_choose(const struct run_options *options, struct job_settings *settings);
