/* How much memory the pager may hold, and how much it does. Needs the pager's lock. */
#pragma once

#include "runtime/pager/state.h"

/* Measures the process and renews the allowance. */
struct allowance allowance_measure(void);

/* Whether allowance_measure is due. The only call here that needs no lock. */
bool allowance_is_stale(void);

/* The most that frames and promises may come to, what they do come to, and what is left. */
uint64_t allowance_bytes(void);
uint64_t allowance_used(void);
uint64_t allowance_room(void);
bool allowance_is_exceeded(void);

/* The most that RAM and --disk can hold together, whatever the data. */
uint64_t allowance_capacity(void);

/* Data has to make way; `starving` if a thread is waiting for that. */
void allowance_note_spilling(bool starving);

/* Whether that has happened lately. */
bool allowance_is_spilling(void);

/* Caps the allowance, for want of mappings; UINT64_MAX lifts the cap. */
void allowance_limit(uint64_t bytes);

void allowance_after_fork_in_child(void);

/* With RAM and disk both full, data can still trade places by going this far into the margin. */
#define TRADING_ROOM_BYTES (3 * CHUNK_BYTES)
