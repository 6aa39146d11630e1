/* The launcher's care for the spill files, and for the disk under them. */
#pragma once

/*
 * Whoever closes a spill file last waits while its blocks are freed: about a second a gigabyte on
 * a file system mounted with `discard`. So that this is neither the job nor the user, the launcher
 * holds each file too, and leaves the last close to a process that does nothing else.
 *
 * The first call opens new files and closes those of ended processes; the second closes all.
 */
void spill_files_follow(void);
void spill_files_let_go(void);

/* Posts NOTICE_WEAR once the job keeps writing at a rate that wears out an SSD. Call it often. */
void spill_files_check_wear(void);
