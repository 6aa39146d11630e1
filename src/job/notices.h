/*
 * What happened in a job: totals, and notices for the user. Processes post bare figures and the
 * launcher words them, so nothing is ever written to a job's own stderr, which may be a pipe that
 * it parses or a number that it has reused. Everything here is safe in a signal handler.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum total {
    TOTAL_WRITTEN,     /* bytes written to the spill files */
    TOTAL_READ,        /* bytes read back */
    TOTAL_WAITED,      /* nanoseconds in which some thread of a process waited for the disk */
    TOTAL_OFFLOADED,   /* bytes of saved tensors */
    TOTAL_RELOCATED,   /* bytes of weights and optimizer state */
    PEAK_ASKED,        /* the most bytes that the job had allocated at once */
    PEAK_RESIDENT,     /* the most that counted against --ram */
    PEAK_MAPPED_FILES, /* the most resident bytes of mapped data files */
    PEAK_ON_DEVICE,    /* the most bytes on any one GPU */
    PEAK_OVERFLOW,     /* the most GPU memory that was in RAM */
    PEAK_OFFLOADED,    /* the most bytes of saved tensors that were away from any one GPU */
    TOTAL_COUNT
};

/* The comments name a notice's figures. */
enum notice_kind {
    NOTICE_SPILLING = 1,
    NOTICE_UNPAGEABLE,     /* unpageable bytes */
    NOTICE_THRASHING,      /* a budget that would do, percentage of time spent waiting */
    NOTICE_DISK_BOUND,     /* the same */
    NOTICE_WEAR,           /* bytes written a day */
    NOTICE_NOT_PAGING,     /* enum disable_reason, errno */
    NOTICE_REFUSED,        /* bytes asked for */
    NOTICE_OVERFLOW,       /* device, bytes on it, bytes in RAM */
    NOTICE_GPU_EXHAUSTED,  /* bytes asked for, on the device and in RAM; enum shortage */
    NOTICE_OFFLOADING,     /* the bytes that tensors may take */
    NOTICE_OFFLOAD_FAILED, /* errno */
    NOTICE_RELOCATED,      /* bytes */
    NOTICE_MADE_HEADROOM,  /* bytes of weights */
    NOTICE_STEP_TIME,      /* nanoseconds a step before spilling, and after */
    NOTICE_OWN_CEILING,    /* the device's size; given only if the job fails */
    NOTICE_NO_HEADROOM,    /* a --gpu that would have kept it; given only if the job fails */
    NOTICE_CUDA_NOT_PAGED, /* never given, but explains NOTICE_UNPAGEABLE */
    STOP_THRASHING,        /* a budget that would do */
    STOP_WRITE_FAILED,     /* errno */
    STOP_READ_FAILED,      /* errno; EBADMSG for a wrong checksum */
    STOP_MAPPING_FAILED,   /* errno */
    STOP_NO_THREADS,       /* errno */
    STOP_RAW_FORK,
    NOTICE_KINDS
};

enum disable_reason {
    DISABLED_NO_ADDRESS_SPACE,
    DISABLED_NO_FAULT_BACKEND,
    DISABLED_ASYNC_IO,
    DISABLED_LOCKED_MEMORY,
    DISABLED_CUDA,
};

/* Why GPU memory could not overflow. */
enum shortage {
    SHORT_OF_NOTHING,
    SHORT_OF_OVERFLOW,
    SHORT_OF_RAM,
    SHORT_OF_PINNING,
    SHORT_OF_VIRTUAL_MEMORY,
};

struct figures {
    uint64_t value[4];
};

struct notice {
    atomic_uint posted; /* set last, so whoever sees it sees the rest */
    int pid;
    struct figures figures;
};

/* Each kind of notice is given once a job, by the process that claims it first. */
struct record {
    _Atomic uint64_t totals[TOTAL_COUNT];
    atomic_bool claimed[NOTICE_KINDS];
    struct notice notices[NOTICE_KINDS];
    atomic_bool stopped;
};

void stats_add(enum total total, uint64_t amount);
void stats_peak(enum total total, uint64_t value);
uint64_t stats_total(enum total total);

void notice_post(enum notice_kind kind, struct figures figures);

#define POST_NOTICE(kind, ...) notice_post(kind, (struct figures){{__VA_ARGS__}})

/* Ends this process now, and has the launcher end the others and give the cause. */
_Noreturn void stop_job(enum notice_kind kind, uint64_t figure);
