/* The kernel's text files. */
#pragma once

#include "base/procfs.h"

#include <stdio.h>

FILE *kernel_file_open(const char *folder, const char *name);

/* Its start, valid until the next call; empty if it cannot be read. */
const char *kernel_file_text(const char *folder, const char *name);

/* The files in /proc/PID. */
const char *process_file_text(int pid, const char *name);
bool process_file_each_line(int pid, const char *name, line_visitor *visit, void *context);

void process_each_thread(int pid, void (*visit)(int tid, void *context), void *context);
