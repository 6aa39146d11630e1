/*
 * A signal sent to the launcher alone must be passed on, and one sent to the whole process group
 * must not be, or the job would see one Ctrl-C as two. The kernel does not say which it was, so an
 * idle process in the same group is asked whether it got the signal too.
 */
#pragma once

#include <stdbool.h>

/* With all signals blocked. */
void signal_probe_start(void);
bool signal_probe_got(int signal);
void signal_probe_end(void);
