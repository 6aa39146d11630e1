/*
 * Tells the forecast what a spilling job does. A touch is seen only as a fault, so what an
 * operation has left behind is parked, whether it is to be written or not. Needs the pager's lock.
 */
#pragma once

#include "runtime/pager/state.h"
#include "runtime/predict/forecast.h"

/* NULL until the job spills. */
struct forecast *access_sampler_forecast(void);

/* Grows with every event, by about the memory that it concerns. */
uint64_t access_sampler_progress(void);

void access_sampler_allocate(struct span block, uint32_t site);
void access_sampler_free(const char *block);

/* The job wants memory that is out of its view. */
void access_sampler_touch(const char *address, bool is_write);

/* It writes to memory that it had only read. */
void access_sampler_change(const char *address);

/* How much of the ACTIVE memory is taken to be in use. */
uint64_t access_sampler_window(void);

/* The job has moved on to new memory, which earns the right to park a few times as much. */
void access_sampler_earn(uint64_t bytes);

/* Parks a unit ahead of need, if that has been earned. */
bool access_sampler_deactivate(struct unit *unit);

/* Parks what the last operation has left behind, so as to see when it is used next. */
void access_sampler_deactivate_left_behind(void);
bool access_sampler_have_left_behind(void);

void access_sampler_after_fork_in_child(void);
