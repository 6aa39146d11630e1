#include "runtime/pager/frames.h"

struct stack {
    uint32_t *slots;
    uint32_t count;
};

/*
 * Slots are taken from `vacant` first, so that `opened` grows only with the number of inactive
 * frames.
 */
static struct frame_area {
    char *base;
    uint32_t capacity, opened;
    struct stack vacant, pooled;
} frame_areas[UNIT_SIZES];

static enum area area_of(enum unit_size unit_size)
{
    return unit_size == UNIT_SIZE_HUGE ? AREA_HUGE_FRAMES : AREA_SMALL_FRAMES;
}

static struct span frame_span(struct frame frame)
{
    return (struct span){frame_address(frame), unit_size_bytes(frame.unit_size)};
}

static void push(struct stack *stack, uint32_t slot)
{
    stack->slots[stack->count++] = slot;
}

bool frames_init(uint64_t bytes)
{
    for (enum unit_size unit_size = 0; unit_size < UNIT_SIZES; unit_size++) {
        struct frame_area *area = &frame_areas[unit_size];
        area->capacity = (uint32_t)(bytes / unit_size_bytes(unit_size));
        area->base = sys_reserve(bytes, CHUNK_BYTES);
        area->vacant.slots = sys_table(area->capacity * sizeof(uint32_t));
        area->pooled.slots = sys_table(area->capacity * sizeof(uint32_t));
        if (!area->base || !area->vacant.slots || !area->pooled.slots)
            return false;
    }
    return true;
}

char *frame_address(struct frame frame)
{
    return frame_areas[frame.unit_size].base + frame.slot * unit_size_bytes(frame.unit_size);
}

bool frames_own(const char *address)
{
    for (enum unit_size unit_size = 0; unit_size < UNIT_SIZES; unit_size++)
        if ((size_t)(address - frame_areas[unit_size].base) <
            frame_areas[unit_size].capacity * unit_size_bytes(unit_size))
            return true;
    return false;
}

struct frame frame_slot(enum unit_size unit_size)
{
    struct frame_area *area = &frame_areas[unit_size];
    struct frame frame = {.unit_size = (uint8_t)unit_size};
    if (area->vacant.count) {
        frame.slot = area->vacant.slots[--area->vacant.count];
        return frame;
    }
    CHECK(area->opened < area->capacity);
    frame.slot = area->opened++;
    must_map(pager.backend->reset(frame_span(frame), area_of(unit_size)));
    return frame;
}

void frame_vacated(struct frame frame)
{
    if (frame.not_huge)
        must_map(pager.backend->reset(frame_span(frame), area_of(frame.unit_size)));
    push(&frame_areas[frame.unit_size].vacant, frame.slot);
}

struct frame frame_create(enum unit_size unit_size)
{
    struct frame frame = frame_slot(unit_size);
    frame.fresh = true;
    table->framed += unit_size_bytes(unit_size);
    pager.unfilled += unit_size_bytes(unit_size);
    return frame;
}

void frame_populate(struct frame frame)
{
    sys_populate(frame_address(frame), unit_size_bytes(frame.unit_size));
}

void frame_filled(struct frame *frame)
{
    if (frame->fresh)
        pager.unfilled -= unit_size_bytes(frame->unit_size);
    frame->fresh = false;
}

bool frame_from_pool(enum unit_size unit_size, struct frame *frame)
{
    struct stack *pooled = &frame_areas[unit_size].pooled;
    if (pooled->count == 0)
        return false;
    table->pooled -= unit_size_bytes(unit_size);
    *frame =
        (struct frame){.slot = pooled->slots[--pooled->count], .unit_size = (uint8_t)unit_size};
    return true;
}

void frame_recycle(struct frame frame)
{
    if (frame.not_huge) {
        budget_note_unshared(unit_size_bytes(frame.unit_size));
        frame_destroy(frame);
    } else {
        push(&frame_areas[frame.unit_size].pooled, frame.slot);
        table->pooled += unit_size_bytes(frame.unit_size);
    }
}

void frame_destroy(struct frame frame)
{
    frame.not_huge = true;
    frame_vacated(frame);
    table->framed -= unit_size_bytes(frame.unit_size);
}

bool frames_shrink_pool(void)
{
    struct frame frame;
    for (enum unit_size unit_size = 0; unit_size < UNIT_SIZES; unit_size++) {
        if (frame_from_pool(unit_size, &frame)) {
            frame_destroy(frame);
            return true;
        }
    }
    return false;
}

void frames_after_fork_in_child(void)
{
    for (enum unit_size unit_size = 0; unit_size < UNIT_SIZES; unit_size++) {
        struct span opened = {frame_areas[unit_size].base,
                              frame_areas[unit_size].opened * unit_size_bytes(unit_size)};
        if (opened.bytes && pager.backend->adopt_frames)
            must_map(pager.backend->adopt_frames(opened));
    }
}
