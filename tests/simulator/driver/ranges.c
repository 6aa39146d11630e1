#include "simulator/driver/ranges.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static struct range *ranges;

/* In a file, so that it is no part of the process's own memory. */
static char *bytes_out_of_sight(uint64_t size)
{
    char name[] = "simulated-XXXXXX";
    int fd = mkstemp(name);
    if (fd < 0 || unlink(name) != 0 || ftruncate(fd, (off_t)size) != 0)
        abort();
    char *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    return bytes;
}

uint64_t *memory_used_at(int location)
{
    return location == ON_HOST ? &sim.pinned : &sim.devices[location].used;
}

bool memory_take_room(int location, uint64_t size)
{
    uint64_t *used = memory_used_at(location);
    uint64_t limit = location == ON_HOST              ? setting("SIM_PIN_LIMIT", 4096) * MIB
                     : setting("SIM_NEVER_REFUSE", 0) ? 4096 * MIB
                                                      : sim.devices[location].total;
    if (size > limit || *used + size > limit)
        return false;
    *used += size;
    sim.newly_pinned += location == ON_HOST ? size : 0;
    clock_charge_host(location == ON_HOST ? COST_PINNING : COST_ALLOCATING, size);
    return true;
}

struct memory *memory_new(struct memory initial)
{
    struct memory *memory = malloc(sizeof *memory);
    *memory = initial;
    if (!memory->bytes)
        memory->bytes = bytes_out_of_sight(memory->size);
    sim.objects++;
    return memory;
}

void memory_drop(struct memory *memory)
{
    if (memory->references || memory->handles)
        return;
    if (memory->pool)
        memory->pool->used -= memory->size;
    else if (memory->location >= 0)
        sim.devices[memory->location].used -= memory->size;
    else if (memory->location == ON_HOST)
        sim.pinned -= memory->size;
    if (!memory->borrowed)
        munmap(memory->bytes, memory->size);
    sim.objects--;
    free(memory);
}

CUdeviceptr range_new_addresses(uint64_t size)
{
    char *start =
        mmap(NULL, size + GRANULE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    char *aligned = (char *)round_up((uintptr_t)start, GRANULE);
    munmap(start, (size_t)(aligned - start));
    munmap(aligned + round_up(size, 4096), GRANULE - (size_t)(aligned - start));
    return (CUdeviceptr)aligned;
}

CUdeviceptr range_add(struct range initial)
{
    struct range *range = malloc(sizeof *range);
    *range = initial;
    range->next = ranges;
    ranges = range;
    if (range->memory)
        range->memory->references++;
    sim.objects++;
    return range->start;
}

void range_remove(struct range *range)
{
    struct range **link = &ranges;
    while (*link != range)
        link = &(*link)->next;
    *link = range->next;
    /* Kernels that the CPU has computed have run already, but a real device's need not have. */
    if (races_forget(range->start, range->size) && range->kind != POOLED && current())
        current()->error = CUDA_ERROR_ILLEGAL_ADDRESS;
    if (range->kind == PLAIN || range->kind == POOLED || range->kind == RESERVATION)
        munmap((void *)range->start, range->size);
    if (range->memory) {
        range->memory->references--;
        memory_drop(range->memory);
    }
    sim.objects--;
    free(range);
}

struct range *range_overlapping(CUdeviceptr start, uint64_t size, bool reservation)
{
    for (struct range *range = ranges; range; range = range->next)
        if ((range->kind == RESERVATION) == reservation && start < range->start + range->size &&
            range->start < start + size)
            return range;
    return NULL;
}

struct range *range_starting_at(CUdeviceptr start, enum kind kind)
{
    struct range *range = range_overlapping(start, 1, kind == RESERVATION);
    return range && range->start == start && range->kind == kind ? range : NULL;
}

bool memory_is_known(CUdeviceptr address)
{
    return range_overlapping(address, 1, false) || range_overlapping(address, 1, true);
}

char *memory_resolve(CUdevice device, CUdeviceptr address, size_t *bytes, bool *on_host)
{
    struct range *range = range_overlapping(address, 1, false);
    if (!range)
        return NULL;
    bool by_peer = range->kind == PLAIN && sim.devices[device].peers >> range->memory->location & 1;
    if (!(range->access >> device & 1) && !by_peer)
        return NULL;
    *bytes = range->start + range->size - address;
    *on_host = range->memory->location == ON_HOST;
    return range->memory->bytes + (address - range->start);
}

void memory_destroy_context(CUcontext context)
{
    for (struct range *range = ranges, *next; range; range = next) {
        next = range->next;
        if (range->context == context)
            range_remove(range);
    }
}
