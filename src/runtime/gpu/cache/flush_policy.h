/*
 * Decides when the cache of a job that has overflowed is flushed: bounded retries, with exponential
 * back-off. It is a pure function of what has happened. Time is counted in periods, which are steps
 * of training, or else calls of the model.
 *
 * A flush gives the card's idle segments back, so that they can be had in other sizes. It also rids
 * the cache of host-backed segments, which it would hand to hot tensors. But it waits for the card,
 * and the cache has to grow again, whereas a cache that is left alone soon covers the job's pattern
 * and asks for nothing more.
 *
 * So a job gets a few refusals and flushes when it first overflows. After those it gets a flush
 * only when its peak has fitted the card for some calm periods, and more of those are needed each
 * time that it overflows again.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct flush_policy {
    uint64_t period;
    uint64_t refused_in, flushed_in; /* the last period with a refusal; with a flush */
    uint64_t failed_peak;            /* a peak that has proved too high to fit, or 0 */
    uint64_t calm, calm_needed; /* periods in a row whose peak would fit, and how many are needed */
    unsigned refusals;          /* in this period */
    unsigned periods_with_refusals; /* recent periods that have had any */
    unsigned tries;                 /* flushes that need no better reason than an overflow */
    bool has_overflowed;            /* in this period */
    bool has_flushed, is_flush_due;
};

/* Whether a request may be refused, so that the framework flushes its cache and asks again. */
bool flush_policy_allows_refusal(const struct flush_policy *policy);
void flush_policy_note_refusal(struct flush_policy *policy);
void flush_policy_note_overflow(struct flush_policy *policy);

/* `peak` is the most that tensors took in the period, and `capacity` what the card has for them. */
void flush_policy_end_period(struct flush_policy *policy, uint64_t peak, uint64_t capacity);

/*
 * Whether the job fits again, so that each host-backed segment should go once it is idle. The one
 * that holds the batch, say, is busy at some flushes.
 */
bool flush_policy_is_calm(const struct flush_policy *policy);

/* The idle host-backed segments have gone, for either reason. */
void flush_policy_note_flush(struct flush_policy *policy);
