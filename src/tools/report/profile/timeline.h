/* A run of any length as a few thousand points and phases. */
#pragma once

#include "tools/record/entry.h"

enum { MAX_POINTS = 4096 };

struct timeline {
    struct point {
        uint64_t time;
        struct sample_entry sample;
    } points[MAX_POINTS];
    size_t point_count;
    uint64_t resolution; /* points that are closer than this are one */

    struct period {
        uint64_t start, steps; /* it lasts until the next one */
        enum phase phase;
    } periods[MAX_POINTS];
    size_t period_count;
    uint64_t shortest_period;
};

void timeline_add_sample(struct timeline *timeline, uint64_t time,
                         const struct sample_entry *sample);
void timeline_add_phase(struct timeline *timeline, uint64_t time, const struct phase_entry *phase);

/* Takes the higher of each figure. */
void sample_merge(struct sample_entry *into, const struct sample_entry *sample);
