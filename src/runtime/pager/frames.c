#include "runtime/pager/frames.h"

struct stack {
    uint32_t *slots;
    uint32_t count;
};

/* Slots are taken from `vacant` first, so that `opened` grows only with the frames parked. */
static struct shelf {
    char *base;
    uint32_t capacity, opened;
    struct stack vacant, pooled;
} shelves[GRAIN_COUNT];

static enum area area_of(enum grain grain)
{
    return grain == GRAIN_HUGE ? AREA_HUGE_FRAMES : AREA_SMALL_FRAMES;
}

static struct span frame_span(struct frame frame)
{
    return (struct span){frame_address(frame), grain_bytes(frame.grain)};
}

static void push(struct stack *stack, uint32_t slot)
{
    stack->slots[stack->count++] = slot;
}

bool frames_init(uint64_t bytes)
{
    for (enum grain grain = 0; grain < GRAIN_COUNT; grain++) {
        struct shelf *shelf = &shelves[grain];
        shelf->capacity = (uint32_t)(bytes / grain_bytes(grain));
        shelf->base = sys_reserve(bytes, CHUNK_BYTES);
        shelf->vacant.slots = sys_table(shelf->capacity * sizeof(uint32_t));
        shelf->pooled.slots = sys_table(shelf->capacity * sizeof(uint32_t));
        if (!shelf->base || !shelf->vacant.slots || !shelf->pooled.slots)
            return false;
    }
    return true;
}

char *frame_address(struct frame frame)
{
    return shelves[frame.grain].base + frame.slot * grain_bytes(frame.grain);
}

struct frame frame_slot(enum grain grain)
{
    struct shelf *shelf = &shelves[grain];
    struct frame frame = {.grain = (uint8_t)grain};
    if (shelf->vacant.count) {
        frame.slot = shelf->vacant.slots[--shelf->vacant.count];
        return frame;
    }
    CHECK(shelf->opened < shelf->capacity);
    frame.slot = shelf->opened++;
    must_map(pager.backend->reset(frame_span(frame), area_of(grain)));
    return frame;
}

void frame_vacated(struct frame frame)
{
    if (frame.degraded)
        must_map(pager.backend->reset(frame_span(frame), area_of(frame.grain)));
    push(&shelves[frame.grain].vacant, frame.slot);
}

struct frame frame_create(enum grain grain)
{
    struct frame frame = frame_slot(grain);
    frame.fresh = true;
    pager.framed += grain_bytes(grain);
    pager.unfilled += grain_bytes(grain);
    return frame;
}

void frame_populate(struct frame frame)
{
    sys_populate(frame_address(frame), grain_bytes(frame.grain));
}

void frame_filled(struct frame *frame)
{
    if (frame->fresh)
        pager.unfilled -= grain_bytes(frame->grain);
    frame->fresh = false;
}

bool frame_from_pool(enum grain grain, struct frame *frame)
{
    struct stack *pooled = &shelves[grain].pooled;
    if (pooled->count == 0)
        return false;
    *frame = (struct frame){.slot = pooled->slots[--pooled->count], .grain = (uint8_t)grain};
    return true;
}

void frame_recycle(struct frame frame)
{
    if (frame.degraded) {
        budget_note_unshared(grain_bytes(frame.grain));
        frame_destroy(frame);
    } else {
        push(&shelves[frame.grain].pooled, frame.slot);
    }
}

void frame_destroy(struct frame frame)
{
    frame.degraded = true;
    frame_vacated(frame);
    pager.framed -= grain_bytes(frame.grain);
}

uint64_t frames_pooled(void)
{
    uint64_t bytes = 0;
    for (enum grain grain = 0; grain < GRAIN_COUNT; grain++)
        bytes += shelves[grain].pooled.count * grain_bytes(grain);
    return bytes;
}

bool frames_shrink_pool(void)
{
    struct frame frame;
    for (enum grain grain = 0; grain < GRAIN_COUNT; grain++) {
        if (frame_from_pool(grain, &frame)) {
            frame_destroy(frame);
            return true;
        }
    }
    return false;
}

void frames_after_fork_in_child(void)
{
    for (enum grain grain = 0; grain < GRAIN_COUNT; grain++) {
        struct span opened = {shelves[grain].base, shelves[grain].opened * grain_bytes(grain)};
        if (opened.bytes && pager.backend->adopt_frames)
            must_map(pager.backend->adopt_frames(opened));
    }
}
