/* Times the job's steps, to say what spilling has cost it. */
#pragma once

#include <stdint.h>

enum { STEPS_TO_COMPARE = 5 };

struct step_timer {
    uint64_t ended_at;
    uint64_t before[STEPS_TO_COMPARE], after[STEPS_TO_COMPARE];
    unsigned before_count, spilled_count;
};

/* Posts NOTICE_STEP_TIME once it has seen enough steps with spilling, and some without. */
void step_timer_note_end(struct step_timer *steps, uint64_t now);
