#pragma once

#include "runtime/pager/backend/backend.h"

/* Visits the reserved range, less the ceded chunks, until one fails. Needs the pager's lock. */
int mmap_regions_each_own_span(int (*visit)(struct span span));
