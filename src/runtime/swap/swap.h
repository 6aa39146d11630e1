/*
 * Swap: moves memory that is not the pager's. That is what allocators map for themselves, glibc's
 * heaps, static data, and the written pages of private file mappings. Any system call can be handed
 * such memory, so it is never made inaccessible. Its contents are written to a file, which is then
 * mapped privately in its place, and the kernel serves every later fault. docs/architecture.md has
 * the argument for why the job cannot tell. Behind this header:
 *
 *     ranges.c      which addresses may be swapped, and which have been
 *     calls.c       keeps that in step with the job's mmap, madvise and their kin
 *     stillness.c   the gate on those calls, and the pause of the job's threads
 *     survey.c      what is mapped there now, and which pages are resident
 *     found.c       what no call has told of: glibc_heaps.c and static_data.c look for it
 *     swap_files.c  where the contents go
 *     eviction.c    writing a piece out, and mapping the file over it; reverting.c undoes that
 *     round.c       one pause, in which granules are chosen and evicted
 */
#pragma once

#include "base/procfs.h"
#include "base/sys.h"
#include "job/notices.h"

/* Who has made a mapping. */
enum mapper {
    MAPPER_UNKNOWN,
    MAPPER_UNTRUSTED, /* may change or pin it unseen, so it is never swapped */
    MAPPER_TRUSTED,
    MAPPER_INTERPRETER, /* Python, whose objects no driver is given to keep */
};

/* A call of mmap, munmap, mremap, madvise, or one that protects or locks memory. */
struct mapping_call {
    long number, arguments[6];
    enum mapper mapper;
    const void *caller;
    uintptr_t limbo; /* calls.c's */
};

/*
 * Around the real call, which may go through other libraries' wrappers and come back here. `before`
 * may change the arguments. `result` is the kernel's, so an error is negative.
 */
void swap_before_call(struct mapping_call *call);
void swap_after_call(const struct mapping_call *call, long result);

/* A device may use this range behind the job's back, from now on. */
void swap_keep(const void *address, size_t bytes);

/* Something can write to this process that a pause would not stop. */
void swap_forbid(void);

/* glibc's malloc has returned this block. Tells of the heaps that threads get. */
void swap_note_small_block(const void *block);

/* Roughly the bytes of writable mappings and of files, which may fill without another call. */
uint64_t swap_mapped_bytes(void);

/* The code that has made the largest anonymous mapping. */
uintptr_t swap_largest_mapper(void);

bool swap_is_in_file(const void *address);

/* The shared anonymous memory that is mapped now. */
uint64_t swap_shared_bytes(void);

/* Rises with each pause. A transfer that comes back short may have been cut by one. */
extern atomic_uint swap_pauses;

/* What the pager knows. They are called during a pause, so they must take no lock. */
struct swap_client {
    bool (*owns)(const char *address);
    bool (*may_write_unseen)(const struct mapping *mapping); /* the kernel, given this mapping */
};

void swap_init(const struct swap_client *client);

/* Bytes to free. */
struct swap_goal {
    uint64_t counted; /* of what counts against the budget */
    uint64_t loose;   /* clean pages of the job's mapped files */
    bool code;        /* and the clean pages of large libraries */
};

struct swap_outcome {
    uint64_t freed;
    bool has_written;
    int error; /* -errno */
    enum swap_obstacle obstacle;
};

/* This and the census are for one of our own threads. */
struct swap_outcome swap_out(struct swap_goal goal);

/* Resident bytes by kind, and how many of them nothing stands in the way of. */
struct swap_census {
    uint64_t small_objects, allocators, written_files, static_data;
    uint64_t swappable, untrusted;
    uint64_t away; /* not resident, and in a file of this process's own */
    bool has_device;
};

struct swap_census swap_count(void);

/* For pthread_atfork. The first pair goes outside the pager's handlers, the second inside. */
void swap_before_fork(void);
void swap_after_fork(bool in_child);
void swap_lock_ranges(void);
void swap_unlock_ranges(bool in_child);
