/*
 * The launcher's main loop: passes signals on, keeps the ledger, prints notices, and waits for the
 * job.
 */
#pragma once

#include "setup/settings.h"

/* Runs the job to its end. Returns its exit status, or dies of the signal that it died of. */
int supervise(const char *program, const struct run_options *options);
