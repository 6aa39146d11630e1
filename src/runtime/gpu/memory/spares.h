/*
 * Host backing that the job has freed, kept for its next overflow because pinning is slow. Memory
 * that is freed in stream order waits here until the stream has got that far. Any other is kept
 * only once the job has shown that it frees and overflows by turns. Spares stay charged to the
 * budgets. Safe from any thread.
 */
#pragma once

#include "runtime/gpu/memory/allocations.h"

struct spare {
    enum backing backing; /* BACKING_PINNED or BACKING_HOST_VMM */
    uint64_t key, bytes;  /* its address or its handle */
    const struct device *device;
    CUcontext context; /* that pinned it; a handle has none */
    struct reservation reservation;
    bool is_exportable;
};

/* Takes over memory that no work is using, and keeps it or frees it. */
void spares_add(struct spare spare);
CUresult spares_add_in_order(struct spare spare, CUstream stream);

/*
 * Completes `spare` with one of its kind that has from `bytes` to `max_bytes`. For a
 * stream-ordered request, `stream` is made to wait for the last user.
 */
bool spares_take(struct spare *spare, uint64_t max_bytes, const CUstream *stream);

/* New host backing has been made for the job. */
void spares_note_pinning(void);

/* Frees those that have been kept for too long or, with `all`, waits for all. True if any. */
bool spares_free(bool all);
bool spares_have_expired(void);

void spares_forget_context(CUcontext context);
