#include "job/budget.h"

#include "base/sys.h"
#include "job/job.h"
#include "job/tuning.h"

#include <sys/resource.h>

enum { BEING_CLOSED = -1 };

static struct account *self, unlisted;
static int own_pid;
static struct descriptor status_file;
static uint64_t allocated, allocated_at_fork;    /* the parent has asked for the latter */
static uint64_t faults_before, anonymous_before; /* at the last measurement */

#define EACH_ACCOUNT(account)                                                                      \
    for (struct account *account = job->ledger.accounts;                                           \
         account < job->ledger.accounts + job->ledger.length; account++)

static void clear_figures(struct account *account)
{
    account->resident = account->measured_at = 0;
    account->pageable = account->committed = account->asked = 0;
    account->mapped = account->disk = account->spill_inode = account->pressure_at = 0;
    account->code = account->discount = account->outside_rss = 0;
    account->shared_discount = account->swappable = account->swapped = account->evictable =
        account->loose = account->in_blocks = 0;
    account->inherited = account->unshared = account->unshared_scanned = 0;
    account->anonymous = account->shared_dirty = 0;
    account->nested.resident = account->nested.committed = account->nested.unpageable = 0;
    account->nested.asked = account->nested.disk = 0;
    account->is_launcher = false;
    for (size_t slot = 0; slot < COUNT_OF(account->on_device); slot++)
        account->on_device[slot] = 0;
}

void budget_close_account(struct account *account)
{
    clear_figures(account);
    account->pid = 0;
}

void budget_reap_without_launcher(void)
{
    if (!job_process_has_gone(job->launcher))
        return;
    EACH_ACCOUNT (account) {
        int pid = account->pid;
        if (pid > 0 && job_process_has_gone(pid) &&
            atomic_compare_exchange_strong(&account->pid, &pid, BEING_CLOSED))
            budget_close_account(account);
    }
    if (self) /* nobody keeps it up to date any more */
        self->discount = self->inherited = 0;
}

static struct account *open_account(int pid)
{
    int before_exec = budget_account_index(&job->ledger, pid);
    if (before_exec >= 0)
        return &job->ledger.accounts[before_exec];
    for (unsigned i = 0; i < MAX_ACCOUNTS; i++) {
        int vacant = 0;
        if (!atomic_compare_exchange_strong(&job->ledger.accounts[i].pid, &vacant, pid))
            continue;
        unsigned length = job->ledger.length;
        while (length <= i && !atomic_compare_exchange_weak(&job->ledger.length, &length, i + 1))
            continue;
        return &job->ledger.accounts[i];
    }
    return NULL;
}

void budget_join(void)
{
    own_pid = job_own_pid();
    struct account *account = own_pid ? open_account(own_pid) : NULL;
    self = account ? account : &unlisted;
    clear_figures(self);
    if (!account)
        POST_NOTICE(NOTICE_OFF_LEDGER, own_pid != 0);
}

int budget_own_pid(void)
{
    return own_pid ? own_pid : (int)SYS(SYS_getpid);
}

int budget_own_index(void)
{
    return self && self != &unlisted ? (int)(self - job->ledger.accounts) : -1;
}

int budget_account_index(const struct ledger *ledger, int pid)
{
    for (unsigned i = 0; i < ledger->length && pid > 0; i++)
        if (ledger->accounts[i].pid == pid)
            return (int)i;
    return -1;
}

uint64_t budget_ram(void)
{
    return job->ledger.ram;
}

bool budget_stops_thrashing(void)
{
    return !job->settings.keep_going && budget_ram() >= job->settings.ram - job->settings.ram / 8;
}

struct residency budget_residency(void)
{
    static char status[16 * KIB]; /* the list of groups comes first, and can be long */
    struct residency residency = {0};
    /* A process that has no large block is shown no descriptor of ours. */
    procfs_read_own(allocated ? &status_file : NULL, "status", status, sizeof status,
                    procfs_status_has_memory);
    procfs_residency(status, &residency);
    return residency;
}

void budget_join_after_fork(void)
{
    uint64_t code = self->code;
    uint64_t mapped = self->mapped;
    descriptor_close(&status_file);
    budget_join();
    /* Everything inherited is shared, and the parent goes on paying for it. */
    self->code = code;
    self->mapped = mapped;
    struct residency residency = budget_residency();
    anonymous_before = residency.anonymous;
    self->discount = self->inherited = residency.anonymous + residency.swapped;
    faults_before = 0;
    allocated_at_fork = allocated;
}

uint64_t budget_inherited(void)
{
    return self->inherited;
}

uint64_t budget_resident(const struct account *account, const struct residency *residency)
{
    uint64_t code = min_u64(residency->file, account->code + UNCLASSIFIED_FILE_BYTES);
    code = max_u64(code, sub_sat(residency->file, account->mapped));
    /* Code that it has dropped since the launcher's scan lives on in those that shared it. */
    if (account->discount > account->inherited + account->shared_discount)
        code = max_u64(code, account->code);
    return residency->anonymous + residency->swapped + residency->shared + code +
           account->outside_rss;
}

uint64_t budget_surely_resident(const struct account *account, const struct residency *residency)
{
    uint64_t code =
        max_u64(min_u64(residency->file, account->code), sub_sat(residency->file, account->mapped));
    return residency->anonymous + residency->shared + code + account->outside_rss;
}

uint64_t budget_ram_target(void)
{
    uint64_t ram = budget_ram();
    return ram - margin_of(RAM_MARGIN, ram);
}

void budget_want_slack(uint64_t bytes)
{
    job->ledger.slack = bytes;
    job->ledger.slack_until = sys_now() + SLACK_LASTS;
}

static bool is_under_pressure(const struct account *account, uint64_t now)
{
    uint64_t pressure_at = account->pressure_at;
    return pressure_at && sub_sat(now, pressure_at) < PRESSURE_LASTS;
}

static void add_account(struct ledger_sums *sums, const struct account *account)
{
    uint64_t resident = sub_sat(account->resident, account->discount);
    uint64_t committed = account->committed;
    sums->resident += resident + account->nested.resident;
    sums->committed += committed + account->nested.committed;
    sums->unpageable +=
        sub_sat(resident, account->pageable + committed) + account->nested.unpageable;
    sums->swappable += account->swappable;
    sums->evictable += account->evictable;
    sums->loose += account->loose;
    sums->in_blocks += account->in_blocks;
    sums->inherited += account->inherited;
    sums->asked += account->asked + account->nested.asked;
    sums->disk += account->disk + account->nested.disk;
}

struct ledger_sums budget_sum(const struct ledger *ledger, const struct account *but_for)
{
    uint64_t now = sys_now();
    uint64_t outsiders = ledger->outsiders;
    struct ledger_sums sums = {.resident = outsiders,
                               .unpageable = outsiders,
                               .asked = outsiders,
                               .disk = ledger->shared_files};
    for (unsigned i = 0; i < ledger->length; i++) {
        const struct account *account = &ledger->accounts[i];
        add_account(&sums, account);
        sums.others_under_pressure += account != but_for && is_under_pressure(account, now);
    }
    return sums;
}

static struct ledger_sums sum_accounts(void)
{
    struct ledger_sums sums = budget_sum(&job->ledger, self);
    if (self == &unlisted)
        add_account(&sums, self);
    return sums;
}

/*
 * While others are short, a process that is short too keeps to an equal share. One that is not
 * gives up a little at a time, until it is short itself or has nothing left.
 */
static uint64_t share_under_pressure(const struct ledger_sums *sums, uint64_t held, uint64_t now)
{
    if (!is_under_pressure(self, now))
        return held - held / 16;
    return sub_sat(budget_ram_target(), sums->unpageable) / (sums->others_under_pressure + 1);
}

void budget_note_unshared(uint64_t bytes)
{
    self->unshared += bytes;
}

/* A copy on write leaves the RSS as it was, so it shows as a page fault that added nothing. */
static void note_copies_on_write(uint64_t anonymous)
{
    struct rusage usage = {0};
    SYS(SYS_getrusage, RUSAGE_SELF, &usage);
    uint64_t faults = sub_sat((uint64_t)usage.ru_minflt, faults_before);
    budget_note_unshared(sub_sat(faults * PAGE_BYTES, sub_sat(anonymous, anonymous_before)));
    faults_before = (uint64_t)usage.ru_minflt;
    anonymous_before = anonymous;
}

static uint64_t unscanned(uint64_t assumed_of_each)
{
    uint64_t unshared = 0;
    uint64_t inherited = 0;
    EACH_ACCOUNT (account) {
        unshared += sub_sat(account->unshared, account->unshared_scanned);
        inherited += account->inherited;
        unshared += min_u64(account->inherited, assumed_of_each);
    }
    return min_u64(unshared, inherited);
}

uint64_t budget_unscanned(void)
{
    return unscanned(UNSCANNED_COPYING_BYTES);
}

uint64_t budget_copied_unscanned(void)
{
    return unscanned(0);
}

struct budget_share budget_measure(struct holdings holdings)
{
    uint64_t now = sys_now();
    uint64_t held = holdings.pageable + holdings.committed;
    struct residency residency = budget_residency();
    uint64_t resident = budget_resident(self, &residency);
    struct budget_share share = {.unpageable = sub_sat(resident, self->discount + held)};
    share.swappable = sub_sat(sub_sat(share.unpageable, self->outside_rss), holdings.fixed);
    share.evictable = sub_sat(share.unpageable + self->inherited, holdings.fixed);
    share.loose = sub_sat(residency.anonymous + residency.swapped + residency.shared +
                              residency.file + self->outside_rss,
                          resident);

    share.code = sub_sat(resident, residency.anonymous + residency.swapped + residency.shared +
                                       self->outside_rss);

    note_copies_on_write(residency.anonymous);

    /* Publish, then read: of two processes growing at once, at least one sees the other. */
    self->pageable = holdings.pageable;
    self->committed = holdings.committed;
    self->resident = resident;
    self->measured_at = now;
    self->swappable = share.swappable;
    self->swapped = sub_sat(holdings.with_swapped, share.swappable);
    self->evictable = share.evictable;
    self->loose = share.loose;
    self->in_blocks = sub_sat(holdings.allocated, allocated_at_fork);
    self->asked = sub_sat(share.unpageable, self->outside_rss) + self->in_blocks + self->swapped;
    allocated = holdings.allocated;
    struct ledger_sums sums = sum_accounts();
    stats_peak(PEAK_ASKED, sums.asked);
    stats_peak(PEAK_RESIDENT, budget_surely_resident(self, &residency));
    share.sums = sums;
    sums.resident += budget_unscanned() + (now < job->ledger.slack_until ? job->ledger.slack : 0);
    uint64_t surely_fixed = sub_sat(sums.unpageable, sums.evictable);
    sums.unpageable = sub_sat(sums.unpageable, sums.swappable);

    uint64_t target = budget_ram_target();
    share.bytes = sub_sat(target + held, sums.resident + sums.committed);
    if (sums.others_under_pressure && sums.resident + sums.committed + target / 16 > target) {
        uint64_t fair_share = share_under_pressure(&sums, held, now);
        share.yielding = fair_share < share.bytes;
        share.bytes = min_u64(share.bytes, fair_share);
    }
    if (sums.unpageable + MIN_RESIDENT_LIMIT > target) {
        /* The budget is lost already; starving the job would not win it back. */
        if (surely_fixed > budget_ram() + self->outside_rss)
            POST_NOTICE(NOTICE_UNPAGEABLE, sums.unpageable);
        if (sums.unpageable + MIN_RESIDENT_LIMIT > budget_ram())
            share.bytes = max_u64(64 * MIB, budget_ram() / 4);
    }
    share.bytes = max_u64(share.bytes, MIN_RESIDENT_LIMIT);
    return share;
}

void budget_note_mapped_file(uint64_t bytes)
{
    if (self)
        stats_peak(PEAK_FILE_MAPPINGS, atomic_fetch_add(&self->mapped, bytes) + bytes);
}

void budget_note_pressure(void)
{
    self->pressure_at = sys_now();
}

uint64_t budget_ram_for(uint64_t pageable)
{
    uint64_t needed = sub_sat(sum_accounts().resident, self->pageable) + pageable;
    return needed + margin_of(RAM_MARGIN, 2 * needed);
}

void budget_note_spill_file(uint64_t inode, int fd)
{
    self->spill_fd = (uint64_t)fd;
    self->spill_inode = inode;
}

bool budget_charge_disk(uint64_t bytes)
{
    self->disk += bytes;
    if (sum_accounts().disk <= job->settings.disk)
        return true;
    budget_refund_disk(bytes);
    return false;
}

void budget_refund_disk(uint64_t bytes)
{
    self->disk -= bytes;
}

void budget_add_outside_rss(int64_t bytes)
{
    self->outside_rss += (uint64_t)bytes;
}

uint64_t budget_outside_rss(void)
{
    return self->outside_rss;
}

int budget_device_slot(uint64_t identity)
{
    for (int slot = 0; slot < MAX_DEVICES; slot++) {
        uint64_t found = 0;
        if (atomic_compare_exchange_strong(&job->ledger.devices[slot], &found, identity) ||
            found == identity)
            return slot;
    }
    return -1;
}

uint64_t budget_device_used(int slot)
{
    uint64_t total = 0;
    EACH_ACCOUNT (account)
        total += account->on_device[slot];
    return total;
}

bool budget_charge_device(int slot, uint64_t bytes, uint64_t limit)
{
    self->on_device[slot] += bytes;
    if (budget_device_used(slot) <= limit)
        return true;
    budget_refund_device(slot, bytes);
    return false;
}

void budget_refund_device(int slot, uint64_t bytes)
{
    self->on_device[slot] -= bytes;
}
