/*
 * Finds accesses that no wait has ordered, by vector clocks. A kernel that the CPU computes runs at
 * once, so lateness alone could not show that another stream has failed to wait for it.
 */
#include "simulator/driver/state.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct access {
    CUdeviceptr start, end;
    uint32_t number; /* among its stream's */
    bool writes;
};

/* A stream's accesses that the host has not waited for, oldest first. */
static struct history {
    struct access *accesses;
    size_t count, room;
} histories[MAX_BUSY_STREAMS];

static size_t history_count;
static bool checking;

void races_start_checking(void)
{
    checking = true;
}

/* Whether any access to the range that is not before `point` conflicts. */
static bool conflicts(const struct point *point, struct access access)
{
    for (size_t id = 0; id < history_count; id++) {
        const struct history *history = &histories[id];
        for (size_t i = history->count; i-- && history->accesses[i].number > point->seen[id];) {
            const struct access *other = &history->accesses[i];
            if (access.start < other->end && other->start < access.end &&
                (access.writes || other->writes))
                return true;
        }
    }
    return false;
}

static void make_room(struct history *history)
{
    size_t past = 0;
    uint32_t seen = sim.host.seen[history - histories];
    while (past < history->count && history->accesses[past].number <= seen)
        past++;
    history->count -= past;
    if (past)
        memmove(history->accesses, history->accesses + past,
                history->count * sizeof(struct access));
    history->room = 2 * history->count + 64;
    history->accesses = reallocarray(history->accesses, history->room, sizeof(struct access));
    CHECK(history->accesses);
}

bool races_note(CUstream stream, CUdeviceptr address, uint64_t bytes, bool writes)
{
    if (!checking)
        return false;
    CHECK(stream->history || history_count < MAX_BUSY_STREAMS);
    struct history *history = stream->history = stream->history ?: &histories[history_count++];
    struct access access = {address, address + bytes, ++stream->end.seen[history - histories],
                            writes};
    bool races = conflicts(&stream->end, access);
    if (history->count == history->room)
        make_room(history);
    history->accesses[history->count++] = access;
    static bool complained;
    if (races && !complained)
        (void)fputs("simulator: a race: two streams use memory, and neither waits\n", stderr);
    complained |= races;
    return races;
}

bool races_forget(CUdeviceptr address, uint64_t bytes)
{
    struct access going = {address, address + bytes, 0, true};
    bool in_use = conflicts(&sim.host, going);
    for (struct history *history = histories; history < histories + history_count; history++)
        for (size_t i = 0; i < history->count; i++)
            if (going.start < history->accesses[i].end && history->accesses[i].start < going.end)
                history->accesses[i].start = history->accesses[i].end = 0;
    return in_use;
}
