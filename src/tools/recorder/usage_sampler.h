/* What the journal cannot tell: the ledger's figures, and the kernel's. */
#pragma once

#include <stdbool.h>

/* Also ends the processes whose accounts have been closed. */
void sampler_measure(void);

void sampler_output(bool is_last);
