/* What a round, a census and a fork share. Each holds the lock from start to end. */
#pragma once

#include "base/lock.h"
#include "runtime/swap/survey.h"

extern struct swap {
    struct lock lock;
    const struct swap_client *client;
    atomic_bool is_forbidden;
} swap;

/* A new survey, with what is found in it; NULL if there can be none. */
const struct survey *swap_look_around(void);

/*
 * A heap or a library that was swapped may have gone unseen, and something else may lie there now.
 * Amends the table between these addresses. Needs the table's lock, and not the round's.
 */
void swap_forget_what_has_gone(uintptr_t start, uintptr_t end);

/* Whether the kernel and other processes leave this one's memory alone in a pause. */
bool swap_is_safe(const struct survey *survey);
