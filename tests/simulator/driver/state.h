/* The simulator's insides. One lock guards everything, and every entry point takes it. */
#pragma once

#include "base/sys.h"
#include "simulator/driver/simulator.h"

#define GRANULE (2 * MIB)

enum { MAX_SIMULATED_DEVICES = 8, MAX_BUSY_STREAMS = 160, ON_HOST = -1 };

/* What a race leaves in memory: as floats, it is not a number. */
enum { RUBBISH = 0xff };

/* Where a stream, an event or the host stands. All the host's threads count as one. */
struct point {
    double seconds;                  /* by the clock */
    uint32_t seen[MAX_BUSY_STREAMS]; /* a vector clock: each stream's accesses that precede it */
};

/* Makes `point` no earlier than `other`. */
void point_follow(struct point *point, const struct point *other);

struct CUmemPoolHandle_st {
    int location;
    uint64_t reserved, used, most_reserved, most_used;
};

struct device {
    int physical;
    uint64_t total, used;
    struct CUmemPoolHandle_st pool;
    unsigned peers; /* whose cuMemAlloc memory it has been given access to */
    struct CUctx_st *primary;
    unsigned primary_references;
};

struct CUctx_st {
    CUdevice device;
    bool alive;
    CUresult error; /* sticky */
    CUstream legacy;
};

extern struct simulator {
    bool initialised;
    int device_count;
    struct device devices[MAX_SIMULATED_DEVICES];
    uint64_t pinned, newly_pinned, host_traffic, copied, host_to_host, objects;
    int captures;
    struct point host;
} sim;

uint64_t setting(const char *name, uint64_t fallback);
bool setting_is(const char *name, const char *value);

CUresult enter(const char *function);
void leave(const CUresult *unused);

#define ENTER()                                                                                    \
    __attribute__((cleanup(leave))) CUresult entry_ = enter(__func__);                             \
    if (entry_ != CUDA_SUCCESS)                                                                    \
    return entry_

#define REQUIRE(condition, error)                                                                  \
    if (!(condition))                                                                              \
    return error

CUcontext current(void);
bool is_device(CUdevice device);
bool supports_host_location(CUmemLocationType type);

/* Also refuses a call that would break another's graph capture. */
#define ENTER_WITH_CONTEXT(unsafe_in_capture)                                                      \
    ENTER();                                                                                       \
    REQUIRE(current(), CUDA_ERROR_INVALID_CONTEXT);                                                \
    REQUIRE(!current()->error, current()->error);                                                  \
    REQUIRE(!(unsafe_in_capture) || !capture_forbids(), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED)

bool capture_forbids(void);

/* Spoils the captures under way in a context. False if there are none. */
bool captures_invalidate(CUcontext context);

/* What `device` finds at an address, and how many bytes go on from there; NULL if it may not. */
char *memory_resolve(CUdevice device, CUdeviceptr address, size_t *bytes, bool *on_host);
bool memory_is_known(CUdeviceptr address);
void memory_destroy_context(CUcontext context);
void memory_free_pooled(CUdeviceptr address);

struct work {
    enum { WORK_FILL, WORK_ADD, WORK_COPY, WORK_FREE, WORK_WAIT, WORK_KERNEL } kind;
    CUdeviceptr to, from;
    size_t bytes;
    uint64_t seed;
    char *staged;   /* a copy's source, if that was pageable */
    char *pageable; /* a copy's target, likewise */
    CUstream other; /* WORK_WAIT: until it has done `position` */
    uint64_t position;
    struct launch *launch; /* WORK_KERNEL; NULL if the CPU has computed it */
    bool spoilt;           /* WORK_COPY: it races, and writes rubbish */
    struct work *next;
};

struct CUstream_st {
    CUcontext context;
    struct work *first, *last;
    uint64_t added, done;
    struct point end;        /* of what has been added */
    struct history *history; /* of its accesses, once there are any */
    unsigned pace;           /* the chance in 16 that a tick runs one piece of work */
    bool blocking, capturing, invalidated;
    struct CUstream_st *next;
};

/* clock.c. These move the stream's end on, or the host. */
enum host_cost { COST_CALL, COST_WAITING, COST_ALLOCATING, COST_PINNING };

bool clock_decides(void);
void clock_charge_host(enum host_cost cost, uint64_t bytes);
void clock_run_copy(CUstream stream, uint64_t bytes, uint64_t from_host, uint64_t to_host);
void clock_run_kernel(CUstream stream, const struct sim_kernel *kernel);

/* races.c. Enters the stream's next access; true if it races with another stream's. */
bool races_note(CUstream stream, CUdeviceptr address, uint64_t bytes, bool writes);
void races_start_checking(void);

/* The range is going. True if the host has not waited for all the work on it. */
bool races_forget(CUdeviceptr address, uint64_t bytes);

/* Runs a PTX kernel and frees `launch`. False if it has touched what the device cannot reach. */
bool kernel_run(CUdevice device, struct launch *launch);

#define PER_THREAD(stream) ((stream) ? (stream) : CU_STREAM_PER_THREAD)

CUstream stream_find(CUstream stream);
CUcontext stream_context(CUstream stream);
CUresult stream_add(CUstream stream, struct work work);
/* With `late`, pageable memory too is touched only when the stream gets there. */
CUresult stream_copy(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream, bool late);
/* The first leaves the host none the wiser. */
CUresult stream_run(CUstream stream);
CUresult stream_finish(CUstream stream);
CUresult streams_finish(CUcontext context);
