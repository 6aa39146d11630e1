/* Every kind of memory is some bytes, and a range of addresses that shows them. */
#pragma once

#include "simulator/driver/state.h"

enum kind { PLAIN, POOLED, MANAGED, PINNED, REGISTERED, MAPPING, RESERVATION };

struct memory {
    char *bytes;
    uint64_t size;
    int location;
    CUmemoryPool pool;
    bool borrowed;
    unsigned references, handles;
    struct memory *next_handle;
};

struct range {
    enum kind kind;
    CUdeviceptr start;
    uint64_t size;
    struct memory *memory;
    CUcontext context;
    unsigned access; /* by device */
    struct range *next;
};

uint64_t *memory_used_at(int location);
bool memory_take_room(int location, uint64_t size);
struct memory *memory_new(struct memory initial);
void memory_drop(struct memory *memory);
CUdeviceptr range_new_addresses(uint64_t size);
CUdeviceptr range_add(struct range initial);
void range_remove(struct range *range);
struct range *range_overlapping(CUdeviceptr start, uint64_t size, bool reservation);
struct range *range_starting_at(CUdeviceptr start, enum kind kind);
