/* For the stubs that CMake writes, one for each export of the real runtime. */
#pragma once

/* Says so, and returns the error. */
int runtime_lacks(const char *name);

/* Unless runtime.c defines it, a call fails aloud, so nothing is skipped in silence. */
#define STUB(name)                                                                                 \
    __attribute__((weak)) int name(void);                                                          \
    int name(void)                                                                                 \
    {                                                                                              \
        return runtime_lacks(#name);                                                               \
    }

/* Libraries register their kernels as they load. The handle that they get is never looked at. */
#define REGISTRATION(name)                                                                         \
    void *name(void);                                                                              \
    void *name(void)                                                                               \
    {                                                                                              \
        static void *handle;                                                                       \
        return &handle;                                                                            \
    }
