/* Which fault back end works, shown by a job that spills and checks its data. */
#pragma once

#define PAGING_SELF_TEST "paging"

void check_paging(const char *spill_dir);

/* The self-test's job. */
void paging_job(void);
