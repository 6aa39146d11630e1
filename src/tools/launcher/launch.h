/* Starts a command as a job: its shared state, its environment, and the summary at its end. */
#pragma once

#include "setup/settings.h"

/* Runs the job to its end, once in a process. Returns the status to exit with. */
int launch(const struct run_options *options);
