/*
 * The one seam between Overspill and the processor. A port adds a header here that defines the
 * same names as x86_64.h.
 */
#pragma once

#if defined(__x86_64__)
#include "arch/x86_64.h"
#else
#error "Overspill supports x86-64 only"
#endif

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "the codec and the record's headers copy integers as they lie in memory");
