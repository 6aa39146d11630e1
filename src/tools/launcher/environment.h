#pragma once

/* Sets the variables that load Overspill into the job's processes. Exits on failure. */
void environment_prepare(const char *job_address);
