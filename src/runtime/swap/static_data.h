/*
 * The static data of the program and its libraries that starts as zeros, their .bss. It is plain
 * anonymous memory. A library can fill tens of MiB as it is loaded, and never be used.
 */
#pragma once

#include "runtime/swap/survey.h"

/* Adds the large ones to what has been found. Takes no lock of the loader's, so it suits a pause.
 */
void static_data_find(const struct survey *survey);
