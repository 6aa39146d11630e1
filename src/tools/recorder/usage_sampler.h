/* Samples what events cannot tell: the ledger's figures, and the kernel's. */
#pragma once

#include <stdbool.h>

/* Also ends the processes whose accounts have been closed. */
void usage_sampler_measure(void);

void usage_sampler_output(bool is_last);
