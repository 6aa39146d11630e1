/* Gives an allocation its origin. A known one costs a few table look-ups. */
#pragma once

#include "job/event_ring.h"
#include "runtime/attribution/stack.h"

uint16_t origin_in_python(const struct stack *stack, enum phase phase, bool with_grad);

/* `frame` points to the allocator's return address, on the stack; or is NULL. */
uint16_t origin_in_native_code(const void *const *frame, enum phase phase);

void origins_name_module(const void *module, const void *type, const void *parent,
                         const char *name);
void origins_after_fork_in_child(void);
