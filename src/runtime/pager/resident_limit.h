/* How much memory the pager may hold, and how much it does. Needs the pager's lock. */
#pragma once

#include "runtime/pager/state.h"

/* Measures the process and renews the allowance. */
struct budget_share resident_limit_measure(void);

/* Whether resident_limit_measure is due. The only call here that needs no lock. */
bool resident_limit_is_stale(void);

/* The most that frames and promises may come to, what they do come to, and what is left. */
uint64_t resident_limit_bytes(void);
uint64_t resident_limit_used(void);
uint64_t resident_limit_room(void);
bool resident_limit_is_exceeded(void);

/* The most that RAM and --disk can hold together, whatever the data. */
uint64_t resident_limit_capacity(void);

/* Data has to make way; `starving` if a thread is waiting for that. */
void resident_limit_note_spilling(bool starving);

/* Whether that has happened lately. */
bool resident_limit_is_spilling(void);

/* Caps the allowance, for want of mappings; UINT64_MAX lifts the cap. */
void resident_limit_cap(uint64_t bytes);

void resident_limit_after_fork_in_child(void);

/* With RAM and disk both full, data can still trade places by going this far into the margin. */
#define EXCHANGE_ROOM_BYTES (3 * CHUNK_BYTES)
