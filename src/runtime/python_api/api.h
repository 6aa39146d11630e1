/* What python/overspill/_native.py calls. Private: both sides always come from one build. */
#pragma once

#include "base/sys.h"

#include <stdbool.h>
#include <stdint.h>

#define PYTHON_API(result, name, parameters)                                                       \
    EXPORT result overspill_##name parameters;                                                     \
    result overspill_##name parameters
