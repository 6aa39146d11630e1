/*
 * Some clients answer a refusal by making better use of the device and asking again. A refusal that
 * is not followed by another try would end the job, so each thread's last one is remembered.
 */
#pragma once

#include "runtime/gpu/memory/request.h"

/* Whether to refuse a request that does not fit into `room`. */
bool refusal_is_worthwhile(const struct request *request, uint64_t room);

/* The same for one that cannot overflow either: true if this is not the client's last try. */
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
