/* Calls from the runtime into the adapter's Python code, through Python's stable ABI. */
#pragma once

#include <stdbool.h>

/* Callables that the caller keeps alive, or NULLs before the interpreter ends. */
void python_set_callbacks(void *flush, void *on_pressure);
bool python_is_listening(void);

/* From a thread that may wait for the interpreter's lock. */
void python_announce_pressure(void);

/* Has `function` run in the main thread, between two bytecodes. False if it will not be. */
bool python_post(int (*function)(void *unused));

/* From a posted function. False if an exception is pending. */
bool python_flush(void);

void python_after_fork_in_child(void);
