/* Verdicts on the CUDA libraries that a framework would load. */
#pragma once

#include "tools/doctor/checks.h"
#include "tools/doctor/frameworks/installation.h"

/* Says nothing if all is well. A library that is missing or too old gets the verdict `gravity`. */
void judge_libraries(const struct installation *it, enum verdict gravity);

/* Whether `error` names a library that judge_libraries reports as missing. */
bool missing_library_explains(const struct installation *it, const char *error);
