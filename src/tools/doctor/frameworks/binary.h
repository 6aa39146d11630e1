/* Reads what a shared library needs and what GPU code it holds, without loading it. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

enum { MAX_NEEDED = 64, SONAME_BYTES = 64, MAX_ARCHITECTURES = 48 };

struct binary {
    char path[PATH_MAX];
    char soname[SONAME_BYTES];
    char needed[MAX_NEEDED][SONAME_BYTES];
    size_t needed_count;
    char search_path[32 * 1024]; /* TensorFlow's is nearly that long */
    bool is_runpath;             /* searched after LD_LIBRARY_PATH, where an RPATH is before it */
};

/* False unless it is an ELF file for this processor. */
bool binary_read(const char *path, struct binary *binary);

struct architectures {
    struct architecture {
        int capability; /* 86 for 8.6 */
        enum { CODE_MACHINE, CODE_ONE_CARD, CODE_PTX } kind;
    } each[MAX_ARCHITECTURES];
    size_t count;
};

/* Keeps the list sorted, with nothing twice. */
void architectures_add(struct architectures *list, struct architecture architecture);

/* Adds those that the library has kernels for. */
void binary_architectures(const char *path, struct architectures *list);
