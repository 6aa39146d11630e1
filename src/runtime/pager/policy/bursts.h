/* How much a figure has lately grown within SWAP_LEAD. That is the room to keep for it. */
#pragma once

#include <stdint.h>

struct bursts {
    uint64_t level, measured_at; /* at the start of the current window; 0 for none */
    uint64_t largest;            /* fades over SLACK_LASTS */
};

void bursts_note(struct bursts *bursts, uint64_t level, uint64_t now);

/* The level has been lowered on purpose, so a new window begins. */
void bursts_restart(struct bursts *bursts, uint64_t level, uint64_t now);
