/* The kernel's text files. */
#pragma once

#include <stdio.h>

FILE *kernel_file_open(const char *folder, const char *name);

/* Its start, valid until the next call; empty if it cannot be read. */
const char *kernel_file_text(const char *folder, const char *name);
