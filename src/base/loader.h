/* Questions for the dynamic loader. They take its lock, so they are not for signal handlers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef void *(*dlsym_function)(void *handle, const char *name);

/* The C library's dlsym. Inside a job, that name is one of our wrappers. */
dlsym_function libc_dlsym(void);

/* One PT_LOAD segment of the program or of a library. */
struct loaded_segment {
    uintptr_t start;
    size_t bytes;     /* 0 if no file is loaded there */
    const char *path; /* the loader's own string; "" for the program, and for no file */
};

/* Much faster than dladdr, which searches the library's whole symbol table. */
struct loaded_segment loaded_segment_at(const void *address);
