/* The loaded programs and libraries. Takes the loader's lock, so not for signal handlers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct loaded_segment {
    uintptr_t start;
    size_t bytes;     /* 0 if no file is loaded there */
    const char *path; /* the loader's own string; "" for the program, and for no file */
};

/* Much faster than dladdr, which searches the library's whole symbol table. */
struct loaded_segment loaded_segment_at(const void *address);
