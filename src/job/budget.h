/*
 * Divides --ram, --disk and the GPUs' budgets among the job's processes, without a lock. Each
 * process has an account in a shared ledger. It measures itself and publishes the result before it
 * grows, and never waits for another. Its resident limit is what the others leave; when several are
 * short, they move toward equal shares. The launcher closes the accounts of dead processes, and
 * fills in what takes too long to measure inside the job.
 */
#pragma once

#include "base/procfs.h"

#include <stdatomic.h>
#include <stdint.h>

enum { MAX_ACCOUNTS = 2048, MAX_DEVICES = 32 };

/* GPU memory that has overflowed into RAM is counted like one more device. */
enum { HOST_SLOT = MAX_DEVICES };

/* Fields are read singly and may be a moment old; the margin below --ram absorbs that. */
struct account {
    atomic_int pid; /* 0 when vacant */

    /* Written by the process, and by the launcher for one that has been silent. */
    _Atomic uint64_t resident; /* what counts against --ram, before the discount */
    _Atomic uint64_t measured_at;

    /* Written by the process. */
    _Atomic uint64_t pageable;  /* the part of `resident` that can be spilled */
    _Atomic uint64_t swappable; /* the part of the rest that can be swapped */
    _Atomic uint64_t evictable; /* the same, with all that it shares through a fork */
    _Atomic uint64_t swapped;   /* and so not resident */
    _Atomic uint64_t loose;     /* resident pages of mapped data files, outside `resident` */
    _Atomic uint64_t committed; /* not resident yet, but may become so without asking */
    _Atomic uint64_t asked;     /* allocated, wherever it is now */
    _Atomic uint64_t in_blocks; /* the part of that which the pager has */
    _Atomic uint64_t mapped;    /* bytes of files that it has mapped itself, resident or not */
    _Atomic uint64_t disk;      /* size of its spill files */
    _Atomic uint64_t spill_inode, spill_fd;
    _Atomic uint64_t pressure_at; /* when it last had to spill to make room for itself */

    _Atomic uint64_t unshared; /* running total of what it may have stopped sharing since a fork */

    _Atomic uint64_t outside_rss; /* pinned for it by a driver, and not in its RSS */
    _Atomic uint64_t on_device[MAX_DEVICES + 1];

    /* Written by a process that is the launcher of a job of its own: what that job holds. */
    atomic_bool is_launcher;
    struct {
        _Atomic uint64_t resident, committed, unpageable, asked, disk;
    } nested;

    /* Written by the launcher. */
    _Atomic uint64_t code;            /* resident bytes of programs and libraries */
    _Atomic uint64_t discount;        /* what others in the job pay for: RSS minus PSS */
    _Atomic uint64_t inherited;       /* the anonymous part of that; a new child sets both itself */
    _Atomic uint64_t shared_discount; /* and the part that is shared memory */
    _Atomic uint64_t unshared_scanned; /* the part of `unshared` that these figures reflect */
    _Atomic uint64_t anonymous, shared_dirty; /* for telling what a fork has copied */
};

struct ledger {
    /* Written by the launcher. */
    _Atomic uint64_t ram;       /* the budget */
    _Atomic uint64_t outsiders; /* held by processes of the job's that have no account */

    _Atomic uint64_t shared_files; /* on the disk, in place of shared memory */

    atomic_bool has_moved_names; /* from /dev/shm to there */

    /* Written by processes that swap: room that the pagers leave, until that time. */
    _Atomic uint64_t slack, slack_until;

    atomic_uint length; /* accounts at and past this index have never been used */
    _Atomic uint64_t devices[MAX_DEVICES]; /* identities, by slot; 0 when vacant */
    struct account accounts[MAX_ACCOUNTS];
};

/* What the caller holds right now. */
struct holdings {
    uint64_t pageable, committed, allocated;
    uint64_t fixed;        /* the most of the rest that cannot be swapped */
    uint64_t with_swapped; /* what can be, and what has been, at the last census */
};

/* What a ledger's processes hold, less what they share, and how many are short but for one. */
struct ledger_sums {
    uint64_t resident, committed, unpageable, swappable, evictable, loose, asked, disk;
    uint64_t in_blocks; /* the part of `asked` that is the pagers' */
    uint64_t inherited; /* what forks still share with their parents */
    unsigned others_under_pressure;
};

struct budget_share {
    uint64_t bytes;            /* the most that pageable plus committed memory may come to */
    uint64_t unpageable;       /* this process's other memory */
    uint64_t swappable;        /* the part of that which can be swapped */
    uint64_t evictable, loose; /* as in its account */
    uint64_t code;             /* the pages of files that do count */
    struct ledger_sums sums;
    bool yielding; /* lowered for the sake of another process */
};

/* Opens this process's account. Without one, it keeps to what the others leave, unseen by them. */
void budget_join(void);
void budget_join_after_fork(void);

int budget_own_pid(void);

/* Indices into the ledger; -1 for none. */
int budget_own_index(void);
int budget_account_index(const struct ledger *ledger, int pid);

/* --ram. Without that option it follows the machine, and can change at any moment. */
uint64_t budget_ram(void);

/* False with --keep-going, and while the budget has given way: the neighbour may leave again. */
bool budget_stops_thrashing(void);

struct ledger_sums budget_sum(const struct ledger *ledger, const struct account *but_for);

/* The anonymous memory that this process shares through a fork. */
uint64_t budget_inherited(void);

/* Calls of these two must not overlap. The second also publishes the result. */
struct residency budget_residency(void);
struct budget_share budget_measure(struct holdings holdings);

/* The job has mapped a file, whose pages may from now on be taken for data and not for code. */
void budget_note_mapped_file(uint64_t bytes);

/* This process has dropped memory that a relative may have too, and has to pay for from now on. */
void budget_note_unshared(uint64_t bytes);

/* By how much the accounts may understate the job, until the launcher has scanned it again. */
uint64_t budget_unscanned(void);

/* The part of that which page faults have shown. */
uint64_t budget_copied_unscanned(void);

/* Does the launcher's part for processes that have ended, if the launcher has ended too. */
void budget_reap_without_launcher(void);

/* Says that this process is short of memory, so that idle ones give way. */
void budget_note_pressure(void);

/* --ram less the margin for what grows between two measurements. */
uint64_t budget_ram_target(void);

/* Has all pagers leave this much of that free for a while. */
void budget_want_slack(uint64_t bytes);

/* The --ram that would leave this process `pageable` bytes of pageable memory. */
uint64_t budget_ram_for(uint64_t pageable);

void budget_note_spill_file(uint64_t inode, int fd);

/* For this process's spill files; false if the job would pass --disk. */
bool budget_charge_disk(uint64_t bytes);
void budget_refund_disk(uint64_t bytes);

void budget_add_outside_rss(int64_t bytes);
uint64_t budget_outside_rss(void);

/* The slot of the GPU with this identity, which is not 0; -1 if all are taken. */
int budget_device_slot(uint64_t identity);

/* False if the whole job's use of that slot would pass `limit`. */
bool budget_charge_device(int slot, uint64_t bytes, uint64_t limit);
void budget_refund_device(int slot, uint64_t bytes);
uint64_t budget_device_used(int slot);

/* An account's `resident`, given its process's residency. */
uint64_t budget_resident(const struct account *account, const struct residency *residency);

/* The same without what is in doubt, or in swap. */
uint64_t budget_surely_resident(const struct account *account, const struct residency *residency);

void budget_close_account(struct account *account);
