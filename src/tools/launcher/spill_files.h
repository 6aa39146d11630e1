/*
 * Whoever closes a spill file last waits while its blocks are freed: about a second a gigabyte on
 * a file system mounted with `discard`. So that this is neither the job nor the user, the launcher
 * holds each file too, and leaves the last close to a process that does nothing else.
 */
#pragma once

/* Follows the ledger: takes hold of new files, and lets go of those of ended processes. */
void spill_files_follow(void);

void spill_files_let_go(void);
