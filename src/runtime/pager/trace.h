/*
 * What the forecast was told, for bench/replay.c. A process that spills writes it to the file named
 * by OVERSPILL_TEST_TRACE, if that does not exist yet. The format is private to one build.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The comments name the three figures. */
enum trace_kind {
    TRACE_START,    /* events, segment bytes */
    TRACE_ALLOCATE, /* block, bytes, site */
    TRACE_ADOPT,    /* block, bytes */
    TRACE_TOUCH,    /* block, offset, whether it is a write */
    TRACE_CHANGE,   /* block, offset: a write to what was only read so far */
    TRACE_FREE,     /* block */
    TRACE_END_STEP,
    TRACE_GAP,
    TRACE_LIMIT, /* -, bytes */
    TRACE_WRITE, /* -, bytes before packing */
    TRACE_READ,  /* the same */
    TRACE_WAIT,  /* -, nanoseconds */
};

struct trace_event {
    uint32_t kind, block;
    uint64_t amount, detail;
};

/* These need the pager's lock. */
bool trace_is_on(void);
void trace_note(enum trace_kind kind, uint32_t block, uint64_t amount, uint64_t detail);
void trace_after_fork_in_child(void);
