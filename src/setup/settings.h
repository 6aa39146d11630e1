#pragma once

#include "job/job.h"
#include "setup/options.h"

/* Fills in what the user has left open from what the machine has. NULL, or what is wrong. */
const char *settings_choose(const struct run_options *options, struct job_settings *settings);
