/*
 * Whatever may hang or crash (a driver, a framework, a file server) is touched only in a child
 * process with a deadline. A child that is another program writes facts to descriptor 3, each as
 * "name=value" and a zero byte, so that what it learned before dying still arrives.
 */
#pragma once

#include "setup/text/text.h"

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

enum { FACT_DESCRIPTOR = 3, USUAL_PATIENCE_SECONDS = 30 };

struct child {
    enum { CHILD_EXITED, CHILD_KILLED, CHILD_HUNG, CHILD_NOT_STARTED } end;
    int code;          /* the exit status, the signal, the seconds waited or errno */
    char output[4096]; /* the end of its stdout and stderr */
    char facts[64 * 1024];
    size_t fact_bytes;
};

/* Calls `work` on a copy of `data`, and copies that back however the child ends. */
void child_call(struct child *child, void (*work)(void *data), void *data, size_t bytes);

/* Searches PATH. `variables` are "NAME=value" to set, "NAME" to unset; both lists end in NULL. */
void child_run(struct child *child, const char *const *command, const char *const *variables,
               int seconds);

static inline bool child_succeeded(const struct child *child)
{
    return child->end == CHILD_EXITED && child->code == 0;
}

/* The last line that it printed. */
struct text child_last_words(const struct child *child);

/* "crashed (Segmentation fault)", and its last words. */
struct text child_ending(const struct child *child);

/* The value of the next fact of that name after the value `previous`, or NULL. */
const char *child_next_fact(const struct child *child, const char *name, const char *previous);

/* Its last value, or NULL. */
const char *child_fact(const struct child *child, const char *name);

/* In the child. */
__attribute__((format(printf, 2, 3))) void child_tell(const char *name, const char *format, ...);
