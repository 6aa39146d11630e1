/*
 * What a process cannot do for itself, it asks of the launcher. Each slot goes round
 *
 *     VACANT -> CLAIMED -> ASKED -> TAKEN -> ANSWERED -> DONE -> VACANT
 *
 * The asker makes the first two steps and the one to DONE, and may withdraw while it is ASKED. What
 * the launcher has granted lasts from ANSWERED to DONE.
 */
#pragma once

#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define SHM_FOLDER "/dev/shm"

enum errand_kind {
    ERRAND_PAUSE,       /* stop all other threads of the asker's process */
    ERRAND_SHARED_FILE, /* a file in the spill folder; the answer is the launcher's descriptor */
};

struct errand_terms {
    enum errand_kind kind;
    uint64_t bytes;          /* of the file */
    char name[NAME_MAX + 1]; /* that it stands in for in /dev/shm; may be empty */
};

struct errand_slot {
    atomic_uint state;
    int pid, tid;
    struct errand_terms terms;
    int answer; /* or -errno */
};

enum { ERRAND_SLOTS = 256 };

struct errands {
    atomic_bool is_open;
    atomic_uint bell;
    struct errand_slot slots[ERRAND_SLOTS];
};

/* For the asker. Unless the answer is an error, `slot` must then be given to errand_end. */
int errand_ask(const struct errand_terms *terms, struct errand_slot **slot);
void errand_end(struct errand_slot *slot);

/* For the launcher. NULL if nothing has been asked within the time. */
struct errand_slot *errand_take(uint64_t nanoseconds);

/* Returns once the asker is done, or has gone. */
void errand_answer(struct errand_slot *slot, int answer);

/* What was granted has been undone. The asker's errand_end waits for this. */
void errand_close(struct errand_slot *slot);
