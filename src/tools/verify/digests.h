/*
 * What python/overspill/_digests.py writes: a line for each tensor, with tabs between its process,
 * step, name and digest. A line without a name says that the process has made its last step, and
 * one with only a process says that it is about to make some.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define DIGESTS_VARIABLE "_OVERSPILL_VERIFY"

struct digest {
    char *process; /* empty for a job's main one. Owns the line */
    const char *name, *value;
    uint64_t step;
};

struct digests {
    struct digest *each;
    size_t count, room;
    int64_t offset; /* how much of the file that is */
    struct digested_process {
        char *name;
        bool has_finished;
    } * processes;
    size_t process_count;
};

/* Adds the whole lines that have come since the last call. */
void digests_read(struct digests *digests, int fd);
void digests_destroy(struct digests *digests);

static inline bool digest_is_tensor(const struct digest *digest)
{
    return *digest->name;
}

bool digest_is_unread(const struct digest *digest);

/* The process's first at or after `*index`, which then passes it; or NULL. */
const struct digest *digests_next(const struct digests *digests, const char *process,
                                  size_t *index);
