/*
 * Libraries whose own blocks are never paged. The C library hands its buffers to the kernel
 * through inner calls that no wrapper sees.
 */
#pragma once

#include <stdbool.h>

/* Exempts the library that contains `code`. */
void callers_exempt(const void *code);
bool caller_is_exempt(const void *return_address);

/* Others that matter to swap. `code` may be NULL. */
enum caller_role { ROLE_DRIVER, ROLE_INTERPRETER, ROLE_MALLOC, ROLE_MALLOC_AHEAD, ROLES };

void callers_note(enum caller_role role, const void *code);
bool caller_is(enum caller_role role, const void *return_address);
