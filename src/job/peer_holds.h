/*
 * One process asks another to hold a range, so that it can read or write it with
 * process_vm_readv, as MPI does. Each process has a desk of slots, each of which goes round
 *
 *     VACANT -> CLAIMED -> ASKED -> TAKEN -> HELD -> DONE -> VACANT
 *
 * The asker makes the first two steps and the one to DONE, and the desk's owner the others. An
 * owner that is not serving has nothing missing, so the asker does not wait for it. It asks first
 * and then looks, and an owner starts to serve first and then looks, so one sees the other.
 */
#pragma once

#include "base/sys.h"

#include <stdatomic.h>

enum { PEER_SLOTS = 8 };

struct peer_slot {
    atomic_uint state;
    atomic_int asker;
    struct span range;
    bool for_writing;
};

struct peer_desk {
    _Atomic uint64_t start, bytes; /* the addresses that need holds; none if `bytes` is 0 */
    atomic_bool is_serving;
    atomic_uint bell;

    /* No other process may write to one that is swapping. Each side sets its own, then looks. */
    atomic_bool is_paused;
    atomic_uint writers;

    struct peer_slot slots[PEER_SLOTS];
};

/* For the asker. */

struct job;

/* NULL unless `pid` is a process of that job. */
struct peer_desk *peer_desk_of(struct job *owners, int pid);

/* Waits until the range is safe to use. NULL if it needs no hold. */
struct peer_slot *peer_ask(struct peer_desk *desk, int pid, struct span range, bool for_writing);
void peer_release(struct peer_desk *desk, struct peer_slot *slot);

/* Around a write to any of that process's memory. `desk` may be NULL. */
void peer_begin_write(struct peer_desk *desk, int pid);
void peer_end_write(struct peer_desk *desk);

/* For the owner. */

/* In a process that has just got its account, or its addresses. */
void peer_desk_open(struct span addresses);

struct peer_actions {
    void (*hold)(const void *address, size_t bytes, bool for_writing);
    void (*unhold)(const void *address, size_t bytes);
};

/* Answers what has been asked. From the first call on, askers wait. Calls must not overlap. */
void peer_desk_serve(const struct peer_actions *actions);

/* Keeps writers out until it is shown again. False if one has not left by the deadline. */
bool peer_desk_hide(uint64_t deadline);
void peer_desk_show(void);

/* Returns early if anything has been asked since the last serving. */
void peer_desk_sleep(uint64_t nanoseconds);
