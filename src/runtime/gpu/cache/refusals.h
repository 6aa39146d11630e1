/*
 * Decides when to fail an allocation on purpose. A framework with a cache (PyTorch, CuPy) answers
 * an out-of-memory error by emptying the cache and asking again. One that takes large regions ahead
 * of need (TensorFlow, JAX) asks again for less. Either makes better use of the device than an
 * overflow would. But a refusal that is not followed by another try would end the job, so each
 * thread's last one is remembered, and its last try is never refused while there is host memory.
 */
#pragma once

#include "runtime/gpu/memory/request.h"

/* Whether to refuse a request that does not fit into `room`. */
bool refusal_is_worthwhile(const struct request *request, uint64_t room);

/* The same for one that cannot overflow either: true if this is not the framework's last try. */
bool refusal_is_last_resort(const struct request *request);

/* This thread has freed so much. */
void refusals_note_free(uint64_t bytes);

/* This thread's request has been served, or has failed for good. */
void refusals_end_request(void);

/* A batch of handles has been mapped. PyTorch may map several for one tensor, and retry them all.
 */
void refusals_end_batch(void);

/* PyTorch may have pools that no flush empties. Until the adapter says otherwise, it is taken to.
 */
extern atomic_bool refusals_private_pools;
