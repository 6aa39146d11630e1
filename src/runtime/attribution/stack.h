/* What a thread's Python frames say about the allocation that it is making. */
#pragma once

#include "runtime/attribution/python_frames.h"

/* The innermost thing that the thread is known to be doing. */
enum activity {
    DOING_NOTHING_KNOWN,
    DOING_MODULE_CALL,
    DOING_BACKWARD,
    DOING_OPTIMIZER_STEP,
    DOING_MODULE_SETUP,
    DOING_LOADING,  /* a file of tensors */
    DOING_BATCHING, /* in a DataLoader */
};

struct source_line {
    const void *file, *function; /* Python strings; NULL if there is no such line */
    int line;
};

struct stack {
    enum activity activity;
    const void *module;        /* the innermost that is being called */
    struct source_line user;   /* the innermost in the user's own files */
    struct source_line inside; /* the innermost in a package that this has called, not PyTorch */
    uint64_t call_path;        /* a hash of the lines that led to the outermost module */
};

enum known_folder { FOLDER_STANDARD, FOLDER_OVERSPILL, FOLDER_TORCH, KNOWN_FOLDERS };

void stack_know_folder(enum known_folder which, const char *path);

/* The code of the function whose first argument is a module that is being called. */
void stack_know_module_call(const void *code);

struct stack stack_read(struct python_frame frame);
