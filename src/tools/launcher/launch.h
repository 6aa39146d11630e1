#pragma once

#include "setup/settings.h"

/* Runs the job to its end, once in a process. Returns the status to exit with. */
int launch(const struct run_options *options);
