/*
 * Shares SIGSEGV with the job. Our handler stays installed and passes on every fault that is not
 * the pager's, as the kernel would have delivered it.
 *
 * A fault while SIGSEGV is blocked kills the process, so it is never really blocked. SIGSTKFLT,
 * which Linux does not use, stands in for it in every mask; the kernel then saves, restores and
 * inherits the job's wish for us.
 */
#pragma once

#include "runtime/pager/backend/backend.h"

#include <signal.h>

int segv_install(const struct fault_client *client);

/* sigaction(SIGSEGV, ...) as the job sees it. Masks are the kernel's. */
int segv_job_sigaction(const struct sigaction *action, struct sigaction *previous);

void segv_mask_to_kernel(sigset_t *mask);
void segv_mask_to_job(sigset_t *mask);

/* Converts the calling thread's mask, which exec or glibc may have set behind our back. */
void segv_unblock(void);

void segv_before_fork(void);
void segv_after_fork(bool in_child);
