/*
 * What the user is to be told. A process posts a kind and its figures, and the launcher puts them
 * into words (setup/messages.c). The job's own stderr is left alone, since it may be a pipe that
 * the job parses or a number that it has reused. Everything here is safe in a signal handler.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Why a process is not paged. */
enum disable_reason {
    DISABLED_NO_ADDRESS_SPACE,
    DISABLED_RESOURCE_LIMIT,
    DISABLED_NO_FAULT_BACKEND,
    DISABLED_NO_THREADS,
    DISABLED_ASYNC_IO,
    DISABLED_RDMA,
    DISABLED_LOCKED_MEMORY,
    DISABLED_SANITIZER,
    DISABLED_SECOND_LIBC,
    DISABLED_CUDA,
};

/* The comments name a notice's figures. */
enum notice_kind {
    NOTICE_SPILLING = 1, /* the budget */
    NOTICE_GAVE_WAY,     /* the budget */
    NOTICE_UNPAGEABLE,   /* unpageable bytes */
    NOTICE_THRASHING,    /* a budget that would do, percentage of time spent waiting */
    NOTICE_DISK_BOUND,   /* the same */
    NOTICE_SWAP_BOUND,   /* a budget that would do, faults a second */
    NOTICE_CANNOT_SWAP,  /* 3 kinds' bytes; a mapper's code; enum swap_obstacle; errno; static bytes
                          */
    NOTICE_SHARED_MOVED, /* the size of /dev/shm, or 0 if it is the budget that is full */
    NOTICE_SHARED_STAYS, /* bytes; errno */
    NOTICE_WEAR,         /* bytes written a day */
    NOTICE_NOT_PAGING,   /* errno. One kind for each reason, which is added to this */
    NOTICE_OFF_LEDGER = NOTICE_NOT_PAGING + DISABLED_CUDA, /* whether the ledger is full */
    NOTICE_REFUSED,        /* bytes asked for; the errno of a write that has failed */
    NOTICE_OVERFLOW,       /* device, bytes on it, bytes in RAM */
    NOTICE_GPU_EXHAUSTED,  /* bytes asked for, on the device and in RAM; enum shortage */
    NOTICE_OFFLOADING,     /* the bytes that tensors may take */
    NOTICE_OFFLOAD_FAILED, /* errno */
    NOTICE_RELOCATED,      /* bytes */
    NOTICE_MADE_HEADROOM,  /* bytes of weights */
    NOTICE_MAKING_WAY,
    NOTICE_STREAMING,          /* bytes of weights; of gradients and state; copied in a lap; ns */
    NOTICE_LINK_BOUND,         /* percentage of a lap; whether it trains */
    NOTICE_NO_HOME,            /* bytes asked for, and at home; enum shortage */
    NOTICE_GRAPH_KEEPS_PLACES, /* bytes at home */
    NOTICE_STEP_TIME,          /* nanoseconds a step before spilling, and after */
    NOTICE_OWN_CEILING,        /* the device's size; given only if the job fails */
    NOTICE_NO_HEADROOM,        /* a --gpu that would have kept it; given only if the job fails */
    NOTICE_CUDA_NOT_PAGED,     /* never given, but explains NOTICE_UNPAGEABLE */
    STOP_THRASHING,            /* a budget that would do */
    STOP_WRITE_FAILED,         /* errno */
    STOP_READ_FAILED,          /* errno; EBADMSG for a wrong checksum */
    STOP_MAPPING_FAILED,       /* errno */
    STOP_NO_THREADS,           /* errno */
    STOP_RAW_FORK,
    STOP_OVER_BUDGET, /* bytes, the budget, whether of a GPU, whether the job had ended */
    NOTICE_KINDS
};

enum swap_obstacle {
    SWAP_CANNOT_PAUSE = 1,
    SWAP_CANNOT_SURVEY,
    SWAP_CANNOT_WRITE,
    SWAP_CANNOT_MAP,
    SWAP_NEAR_DEVICE,
    SWAP_UNTRUSTED,
    SWAP_HAS_UNSEEN_WRITER,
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
    uint64_t value[7];
};

struct notice {
    atomic_uint posted; /* set last, so whoever sees it sees the rest */
    atomic_bool is_said;
    int pid;
    char name[32];
    struct figures figures;
};

/* Each kind is given once a job, by the process that claims it first; and anew for a new kernel. */
struct notices {
    atomic_bool claimed[NOTICE_KINDS];
    struct notice each[NOTICE_KINDS];
    atomic_bool stopped;
};

void notice_post(enum notice_kind kind, struct figures figures);

#define POST_NOTICE(kind, ...) notice_post(kind, (struct figures){{__VA_ARGS__}})

/* Whether the launcher has yet to say one. */
bool notices_are_waiting(void);

/* Ends this process now, and has the launcher end the others and give the cause. */
_Noreturn void stop_job(enum notice_kind kind, uint64_t figure);
