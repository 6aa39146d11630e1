/* Host memory in the form that a request needs, and its return. Safe from any thread. */
#pragma once

#include "job/notices.h"
#include "runtime/gpu/memory/request.h"
#include "runtime/gpu/memory/spares.h"

/* Up to `room` bytes at its start may be on the device. Charges the budgets. */
enum shortage backing_make(const struct request *request, uint64_t room,
                           struct allocation *allocation);

/* The host part of an allocation that has one. */
struct spare backing_of(const struct allocation *allocation);
