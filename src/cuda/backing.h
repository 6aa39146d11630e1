/* Host memory in the form that a request needs, and its return. Safe from any thread. */
#pragma once

#include "cuda/request.h"
#include "cuda/spares.h"
#include "engine/record.h"

/* Up to `room` bytes at its start may be on the device. Charges the budgets. */
enum shortage backing_make(const struct request *request, uint64_t room,
                           struct allocation *allocation);

/* The host part of an allocation that has one. */
struct spare backing_of(const struct allocation *allocation);
