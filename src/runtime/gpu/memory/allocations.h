/*
 * What the job has allocated through the driver, and where it really is. Safe from any thread; no
 * driver call is made under the tables' lock.
 *
 * Invariant: a record is taken out before its memory is freed. The driver may give the same
 * address to another thread at once. [test_gpu_overflow.py: test_many_threads]
 */
#pragma once

#include "runtime/gpu/driver/devices.h"
#include "runtime/gpu/frameworks/framework_policy.h"
#include "runtime/pager/reserve.h"

enum backing {
    BACKING_DEVICE,  /* the driver's own, as the job asked */
    BACKING_PINNED,  /* cuMemHostAlloc */
    BACKING_SPLIT,   /* a device head and a host tail, which are mapped side by side */
    BACKING_HOST_VMM /* a cuMemCreate handle, in host memory */
};

struct allocation {
    uint64_t key; /* its address, or its handle */
    enum backing backing;
    struct device *device;
    CUcontext context; /* that takes it along when destroyed, or NULL */
    uint64_t asked_bytes, device_bytes, host_bytes;
    CUmemGenericAllocationHandle tail; /* BACKING_SPLIT */
    struct reservation reservation;    /* of `host_bytes` */
    enum framework framework;
    bool is_reversed;   /* BACKING_SPLIT, of a handle: the tail lies below the head */
    bool is_segment;    /* of PyTorch's cache */
    bool relocated;     /* in host memory because the adapter has asked for that */
    bool is_exportable; /* BACKING_HOST_VMM: it was asked for with a descriptor */
};

void allocations_add(const struct allocation *allocation);
bool allocations_take(CUdeviceptr address, struct allocation *allocation);

/* Takes out any one record that belongs to `context`. */
bool allocations_take_from(CUcontext context, struct allocation *allocation);

/* Copies of the BACKING_SPLIT records, for the caller to free. */
struct allocation *allocations_list_split(size_t *count);

/* How much of a range within one allocation is host memory. */
uint64_t allocations_host_bytes(CUdeviceptr address, uint64_t bytes);
bool allocations_find_host_backed(CUdeviceptr address, struct allocation *allocation);

/* Posts a new one to the event ring. Finding its native caller takes microseconds. */
void allocation_post_event(const struct allocation *allocation, bool with_caller);

/* Gives its bytes back to the budgets: all of them, or those on the device. */
void allocation_refund(const struct allocation *allocation);
void allocation_refund_device(const struct allocation *allocation);

/* It has been given to the job (1), or taken back (-1). */
void allocation_count(const struct allocation *allocation, int sign);
