/* The job's phases, and each place's levels in each step and in each validation. */
#pragma once

#include "tools/recorder/state.h"

void step_stats_note_level(unsigned place);
void step_stats_note_block(const struct block *block, bool has_come);

/* The lead process has just left `before`, or ended a step. */
void step_stats_note_phase(enum phase before);
void step_stats_note_step(void);

void step_stats_end(void);
