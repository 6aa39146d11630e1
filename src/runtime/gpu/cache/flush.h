/*
 * Keeps a framework's cache of GPU memory in order once the job has overflowed. The cache hands its
 * host-backed segments to hot tensors as readily as any, and only the framework can flush it: when
 * a request is refused, or when the adapter is asked to. flush_policy.h says how often. Safe from
 * any thread.
 */
#pragma once

#include "runtime/gpu/driver/devices.h"

/* Whether a request may be refused in order to have the cache flushed. */
bool flush_allows_refusal(const struct device *device);

/* A refusal has made the cache give something back. */
void flush_note_refusal(const struct device *device);

/* A request of a cache has not fitted the device, and has been refused or has overflowed. */
void flush_note_miss(struct device *device, uint64_t bytes, bool has_overflowed);

/* The device is so full that the adapter should get ready. */
void flush_note_nearly_full(void);

/* The job has gone on for a while since then, and nothing has overflowed. */
bool flush_job_has_proved_to_fit(void);

enum flush_moment {
    BEFORE_OPTIMIZER, /* whose state should not be put into a host-backed segment */
    BETWEEN_PERIODS,
};

/* Whether the adapter should flush now. If it does, it calls flush_note_done. */
bool flush_is_wanted(enum flush_moment moment);
void flush_note_done(void);

/* What the device lacks of its headroom, if that is much; and whether a flush would help. */
uint64_t flush_headroom_lacking(struct device *device);
bool flush_gains_headroom(struct device *device);
