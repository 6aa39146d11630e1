#pragma once

typedef void *(*dlsym_function)(void *handle, const char *name);

/* The C library's dlsym. Inside a job, that name is one of our wrappers. */
dlsym_function libc_dlsym(void);
