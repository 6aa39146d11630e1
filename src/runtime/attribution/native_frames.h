/*
 * Which library a return address lies in. It asks /proc and not the dynamic loader, whose lock must
 * not be taken inside an allocator. Calls must not overlap.
 */
#pragma once

#include "job/event_ring.h"

/* Fills in the library and the position. */
void native_describe(const void *address, struct origin_facts *facts);

/*
 * C++'s `operator new` says nothing about who allocates. If the return address at `frame` is in it,
 * gives the number of words from there to its caller's; otherwise 0.
 */
unsigned native_words_to_caller(const void *const *frame, const struct origin_facts *facts);
