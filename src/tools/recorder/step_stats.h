/* The job's phases, and each place's levels in each step and in each validation. */
#pragma once

#include "tools/recorder/state.h"

void spans_note_level(unsigned place);
void spans_note_block(const struct block *block, bool has_come);

/* The lead has just left `before`, or ended a step. */
void spans_note_phase(enum phase before);
void spans_note_step(void);

void spans_end(void);
