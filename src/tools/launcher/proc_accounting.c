#include "tools/launcher/proc_accounting.h"

#include "base/sys.h"
#include "job/job.h"
#include "job/tuning.h"
#include "setup/machine/files.h"
#include "tools/launcher/process.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define SILENCE (200 * MILLISECOND)
#define OVER_BUDGET_PATIENCE (2 * SECOND)

enum { MAX_DISCARDED_SCANS = 3 };

/* Bytes, summed over lines of smaps. */
struct smaps_sizes {
    uint64_t resident, proportional, anonymous;
};

/* A file's mappings lie side by side, and it is code if any of them is executable. */
struct scan {
    uint64_t code, code_share, discount, inherited, shared_discount, unshared;
    uint64_t anonymous, shared_dirty;
    uint64_t inode;
    bool is_file, executable;
    struct smaps_sizes sizes; /* of the current file, or other mapping */
};

static void finish_object(struct scan *scan)
{
    if (scan->is_file && scan->executable) {
        scan->code += sub_sat(scan->sizes.resident, scan->sizes.anonymous);
        scan->code_share += sub_sat(scan->sizes.proportional, scan->sizes.anonymous);
    }
    if (!scan->is_file || scan->executable)
        scan->discount += sub_sat(scan->sizes.resident, scan->sizes.proportional);
    if (scan->inode && !scan->is_file)
        scan->shared_discount += sub_sat(scan->sizes.resident, scan->sizes.proportional);
    if (!scan->inode)
        scan->inherited += sub_sat(scan->sizes.resident, scan->sizes.proportional);
    scan->anonymous += scan->sizes.anonymous;
    scan->executable = false;
    scan->sizes = (struct smaps_sizes){0};
}

static bool is_shared_memory(const char *path)
{
    static const char *const prefixes[] = {"/dev/shm/", "/memfd:", "/SYSV", "/dev/zero"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (strncmp(path, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

static void scan_line(const char *line, void *context)
{
    struct scan *scan = context;
    struct mapping mapping;
    if (procfs_mapping(line, &mapping)) {
        if (mapping.inode != scan->inode)
            finish_object(scan);
        scan->inode = mapping.inode;
        scan->is_file = mapping.inode && !is_shared_memory(mapping.path);
        scan->executable |= mapping.executable;
        return;
    }
    scan->sizes.resident += procfs_bytes(line, "Rss:");
    scan->sizes.proportional += procfs_bytes(line, "Pss:");
    scan->sizes.anonymous += procfs_bytes(line, "Anonymous:");
    scan->shared_dirty += procfs_bytes(line, "Shared_Dirty:");
}

/* What each process pays of the memory that forks have shared, by the last scan. */
static uint64_t shares[MAX_ACCOUNTS];

/* The others pay from this moment, and not only once they have been scanned again. */
static void redistribute_share(unsigned leaver)
{
    uint64_t share = shares[leaver];
    shares[leaver] = 0;
    unsigned heirs = 0;
    for (unsigned i = 0; share && i < job->ledger.length; i++)
        heirs += shares[i] > 0;
    for (unsigned i = 0; heirs && i < job->ledger.length; i++) {
        struct account *heir = &job->ledger.accounts[i];
        uint64_t part = shares[i] ? min_u64(share / heirs, heir->inherited) : 0;
        if (part) {
            heir->discount = sub_sat(heir->discount, part);
            heir->inherited = sub_sat(heir->inherited, part);
            shares[i] += part;
        }
    }
}

struct count {
    unsigned processes;
    uint64_t faults;  /* of the processes that share through a fork */
    uint64_t members; /* changes with the set of processes */
    uint64_t resident, sure, undiscounted, files, mapped_data;
};

static int threads[MAX_ACCOUNTS]; /* through which each process was last read */

static struct count count_processes(void)
{
    struct count count = {.resident = job->ledger.outsiders, .sure = job->ledger.outsiders};
    for (unsigned i = 0; i < job->ledger.length; i++) {
        struct account *account = &job->ledger.accounts[i];
        int pid = account->pid;
        struct process_reading reading =
            pid > 0 ? process_read(pid) : (struct process_reading){.life = UNKNOWN};
        struct residency residency = reading.residency;
        enum life life = reading.life;
        threads[i] = reading.thread;
        if (life == ENDING || life == ENDED) {
            account->resident = 0;
            redistribute_share(i);
        }
        if (life == ENDED)
            budget_close_account(account);
        if (life != ALIVE)
            continue;
        uint64_t resident = budget_resident(account, &residency);
        if (sub_sat(sys_now(), account->measured_at) > SILENCE)
            account->resident = resident;
        count.processes++;
        count.members = count.members * 1000003 + (uint64_t)pid;
        count.resident += sub_sat(resident, account->discount);
        count.sure += sub_sat(budget_surely_resident(account, &residency), account->discount) +
                      account->nested.resident;
        count.undiscounted += resident + account->nested.resident;
        count.files += residency.file;
        count.faults +=
            account->inherited ? procfs_minor_faults(process_file_text(pid, "stat")) : 0;
        count.mapped_data += min_u64(sub_sat(residency.file, account->code), account->mapped);
    }
    return count;
}

static void enter_scan(struct account *account, const struct scan *scan)
{
    account->code = scan->code;
    account->discount = scan->discount;
    account->inherited = scan->inherited;
    account->shared_discount = scan->shared_discount;
    account->unshared_scanned = scan->unshared;
    account->anonymous = scan->anonymous;
    account->shared_dirty = scan->shared_dirty;
}

static struct scanned_process {
    int pid;
    struct scan scan;
} found[MAX_ACCOUNTS];

/* Strangers that share the job's libraries can leave at any time, so they earn it no discount. */
static void pay_for_code_once(unsigned length)
{
    struct scan *largest = &found[0].scan;
    uint64_t paid = 0;
    for (unsigned i = 0; i < length; i++) {
        paid += found[i].scan.code_share;
        if (found[i].scan.code > largest->code)
            largest = &found[i].scan;
    }
    largest->discount = sub_sat(largest->discount, sub_sat(largest->code, paid));
}

static void note_shares(unsigned length)
{
    unsigned sharers = 0;
    for (unsigned i = 0; i < length; i++)
        sharers += found[i].scan.inherited > 0;
    for (unsigned i = 0; i < length; i++)
        shares[i] = sharers > 1 ? found[i].scan.inherited / (sharers - 1) : 0;
}

/*
 * Shares add up only if no process came or went while they were read. Too high a sum, even for an
 * instant, would make a job spill that fits, so the discounts that rise are entered first.
 */
static bool scan_all(struct count before)
{
    static unsigned discarded;
    unsigned length = job->ledger.length;
    for (unsigned i = 0; i < length; i++) {
        int pid = job->ledger.accounts[i].pid;
        struct scan *scan = &found[i].scan;
        *scan = (struct scan){.unshared = job->ledger.accounts[i].unshared};
        found[i].pid =
            pid && process_file_each_line(threads[i], "smaps", scan_line, scan) ? pid : -1;
        finish_object(scan);
        /* A job of one process is held to its RSS. */
        if (before.processes == 1)
            scan->discount = scan->inherited = scan->shared_discount = 0;
    }
    if (count_processes().members != before.members && ++discarded <= MAX_DISCARDED_SCANS)
        return false;
    discarded = 0;
    pay_for_code_once(length);
    note_shares(length);
    for (int all = 0; all < 2; all++) {
        for (unsigned i = 0; i < length; i++) {
            struct account *account = &job->ledger.accounts[i];
            if (account->pid == found[i].pid && (all || found[i].scan.discount > account->discount))
                enter_scan(account, &found[i].scan);
        }
    }
    return true;
}

static bool is_past_peak(enum statistic which, uint64_t bytes)
{
    uint64_t peak = stats_get(which);
    return bytes > peak + peak / PEAK_STEP_DIVISOR;
}

/* Any page fault since the last scan may have copied what a fork had shared. */
static uint64_t most_resident(struct count count, struct count scanned)
{
    uint64_t faults = sub_sat(count.faults, count.members == scanned.members ? scanned.faults : 0);
    return min_u64(count.sure + faults * PAGE_BYTES, count.undiscounted);
}

void proc_accounting_update(void)
{
    static uint64_t vain_scans; /* for a new peak, in a row */
    struct duty_rule peak_duty = SMAPS_DUTY_AT_PEAK;
    peak_duty.rest_factor <<= min_u64(vain_scans / 2, 8);
    static struct count scanned;
    static struct duty_cycle scans;
    static uint64_t within_budget_at;
    struct count count = count_processes();
    stats_peak(PEAK_ASKED, budget_sum(&job->ledger, NULL).asked);

    uint64_t now = sys_now();
    bool changed = count.processes > 1 || count.processes != scanned.processes ||
                   count.files > scanned.files + 2 * MIB || count.files + 2 * MIB < scanned.files;
    bool near_limit = count.resident + count.mapped_data > budget_ram() / 2;
    /* Only a scan tells mapped data from code, so a peak between two would be missed. */
    bool maps_more = is_past_peak(PEAK_MAPPED_FILES, sub_sat(count.mapped_data, 2 * MIB));
    struct duty_rule duty = near_limit || maps_more ? SMAPS_DUTY_NEAR_LIMIT : SMAPS_DUTY;
    uint64_t doubt = budget_unscanned();
    /* When a process leaves, the others' shares grow. */
    if ((count.members != scanned.members && count.undiscounted > budget_ram()) ||
        (doubt > budget_ram() / 16 && count.resident + doubt > budget_ram() / 4 * 3))
        duty = SMAPS_DUTY_IN_DOUBT;
    bool may_be_peak =
        count.processes > 1 && is_past_peak(PEAK_RESIDENT, most_resident(count, scanned));
    if (may_be_peak && duty.rest_factor > peak_duty.rest_factor)
        duty = peak_duty;
    if (changed && duty_is_due(&scans, duty, now) && scan_all(count)) {
        count = scanned = count_processes();
        duty_note_run(&scans, duty, sys_now() - now, sys_now());
        stats_peak(PEAK_MAPPED_FILES, count.mapped_data);
        vain_scans = is_past_peak(PEAK_RESIDENT, count.sure) ? 0 : vain_scans + may_be_peak;
        stats_peak(PEAK_RESIDENT, count.sure);
    } else if (count.processes == 1) {
        stats_peak(PEAK_RESIDENT, count.sure);
    }

    /* Also catches a job that never calls malloc, and so never measures itself. */
    if (count.resident <= budget_ram() || !within_budget_at)
        within_budget_at = now;
    else if (now - within_budget_at > OVER_BUDGET_PATIENCE)
        POST_NOTICE(NOTICE_UNPAGEABLE, count.resident);
}

struct search {
    char name[JOB_ADDRESS_SIZE];
    bool found;
};

static void search_line(const char *line, void *context)
{
    struct search *search = context;
    search->found |= strstr(line, search->name) != NULL;
}

void proc_accounting_kill_all(void)
{
    for (unsigned i = 0; i < job->ledger.length; i++) {
        /* The number may be a stranger's by now, or come from another pid namespace. */
        int pid = job->ledger.accounts[i].pid;
        struct search search = {0};
        (void)snprintf(search.name, sizeof search.name, JOB_FILE_NAME, job->token);
        if (pid && pid != getpid() && process_file_each_line(pid, "maps", search_line, &search) &&
            search.found)
            kill(pid, SIGKILL);
    }
}
