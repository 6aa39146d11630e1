/*
 * The addresses at which inactive frames wait, and the pool of free frames. Needs the pager's lock.
 */
#pragma once

#include "runtime/pager/state.h"

/* An inactive frame, or a slot for one. */
struct frame {
    uint32_t slot;
    uint8_t unit_size;
    bool fresh;    /* has no memory yet */
    bool not_huge; /* may have lost its huge page, so is not worth recycling */
};

static inline struct frame unit_frame(const struct unit *unit)
{
    return (struct frame){unit->slot, unit_chunk(table, unit)->unit_size, false, unit->not_huge};
}

/* Reserves addresses for `bytes` of frames of each unit size. */
bool frames_init(uint64_t bytes);

/* Whether frames can wait at this address. Needs no lock. */
bool frames_own(const char *address);

char *frame_address(struct frame frame);

/* An empty slot. It counts for nothing until a frame is moved there. */
struct frame frame_slot(enum unit_size unit_size);

/* The frame has been moved away from `frame`. */
void frame_vacated(struct frame frame);

/* Adds a fresh frame, which the caller must fill with frame_populate and then frame_filled. */
struct frame frame_create(enum unit_size unit_size);
void frame_populate(struct frame frame); /* without the lock, if the caller likes */
void frame_filled(struct frame *frame);

bool frame_from_pool(enum unit_size unit_size, struct frame *frame);
void frame_recycle(struct frame frame);
void frame_destroy(struct frame frame);

/* Returns one pooled frame to the kernel; false if there is none. */
bool frames_shrink_pool(void);

void frames_after_fork_in_child(void);
