#include "job/budget.h"

#include "base/sys.h"
#include "job/job.h"
#include "job/tuning.h"

#include <errno.h>
#include <sys/resource.h>

enum { BEING_CLOSED = -1 };

static struct account *self;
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
    account->inherited = account->unshared = account->unshared_scanned = 0;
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
    if (SYS(SYS_kill, job->launcher, 0) != -ESRCH)
        return;
    EACH_ACCOUNT (account) {
        int pid = account->pid;
        if (pid > 0 && SYS(SYS_kill, pid, 0) == -ESRCH &&
            atomic_compare_exchange_strong(&account->pid, &pid, BEING_CLOSED))
            budget_close_account(account);
    }
    if (self) /* nobody keeps it up to date any more */
        self->discount = self->inherited = 0;
}

static struct account *open_account(int pid)
{
    EACH_ACCOUNT (account) {
        if (account->pid == pid) /* from before an exec */
            return account;
    }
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

bool budget_join(void)
{
    static struct account unlisted;
    struct account *account = open_account((int)SYS(SYS_getpid));
    self = account ? account : &unlisted;
    clear_figures(self);
    return account != NULL;
}

struct residency budget_residency(void)
{
    static char status[16 * KIB]; /* the list of groups comes first, and can be long */
    struct residency residency = {0};
    procfs_open(&status_file, "/proc/self/status");
    long length = DESCRIPTOR_CALL(&status_file, SYS_pread64, status, sizeof status - 1, 0);
    if (length > 0) {
        status[length] = '\0';
        procfs_residency(status, &residency);
    }
    return residency;
}

bool budget_join_after_fork(void)
{
    uint64_t code = self->code;
    uint64_t mapped = self->mapped;
    descriptor_close(&status_file);
    bool joined = budget_join();
    /* Everything inherited is shared, and the parent goes on paying for it. */
    self->code = code;
    self->mapped = mapped;
    self->discount = self->inherited = anonymous_before = budget_residency().anonymous;
    faults_before = 0;
    allocated_at_fork = allocated;
    return joined;
}

uint64_t budget_inherited(void)
{
    return self->inherited;
}

uint64_t budget_resident(const struct account *account, const struct residency *residency)
{
    uint64_t code = min_u64(residency->file, account->code + UNCLASSIFIED_FILE_BYTES);
    code = max_u64(code, sub_sat(residency->file, account->mapped));
    return residency->anonymous + residency->shared + code + account->outside_rss;
}

uint64_t budget_ram_target(void)
{
    return job->settings.ram - margin_of(RAM_MARGIN, job->settings.ram);
}

static bool is_under_pressure(const struct account *account, uint64_t now)
{
    uint64_t pressure_at = account->pressure_at;
    return pressure_at && sub_sat(now, pressure_at) < PRESSURE_LASTS;
}

struct sums {
    uint64_t resident, committed, unpageable, asked;
    unsigned others_under_pressure;
};

static struct sums sum_accounts(uint64_t now)
{
    struct sums sums = {0};
    EACH_ACCOUNT (account) {
        uint64_t resident = sub_sat(account->resident, account->discount);
        uint64_t committed = account->committed;
        sums.resident += resident;
        sums.committed += committed;
        sums.unpageable += sub_sat(resident, account->pageable + committed);
        sums.asked += account->asked;
        sums.others_under_pressure += account != self && is_under_pressure(account, now);
    }
    return sums;
}

/*
 * While others are short, a process that is short too keeps to an equal share. One that is not
 * gives up a little at a time, until it is short itself or has nothing left.
 */
static uint64_t share_under_pressure(const struct sums *sums, uint64_t held, uint64_t now)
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

uint64_t budget_unscanned(void)
{
    uint64_t unshared = 0;
    uint64_t inherited = 0;
    EACH_ACCOUNT (account) {
        unshared += sub_sat(account->unshared, account->unshared_scanned);
        inherited += account->inherited;
        unshared += min_u64(account->inherited, UNSCANNED_COPYING_BYTES);
    }
    return min_u64(unshared, inherited);
}

struct budget_share budget_measure(struct holdings holdings)
{
    uint64_t now = sys_now();
    uint64_t held = holdings.pageable + holdings.committed;
    struct residency residency = budget_residency();
    uint64_t resident = budget_resident(self, &residency);
    struct budget_share share = {.unpageable = sub_sat(resident, self->discount + held)};

    note_copies_on_write(residency.anonymous);

    /* Publish, then read: of two processes growing at once, at least one sees the other. */
    self->pageable = holdings.pageable;
    self->committed = holdings.committed;
    self->resident = resident;
    self->measured_at = now;
    self->asked = sub_sat(share.unpageable, self->outside_rss) +
                  sub_sat(holdings.allocated, allocated_at_fork);
    allocated = holdings.allocated;
    struct sums sums = sum_accounts(now);
    stats_peak(PEAK_ASKED, sums.asked);
    sums.resident += budget_unscanned();

    uint64_t target = budget_ram_target();
    share.bytes = sub_sat(target + held, sums.resident + sums.committed);
    if (sums.others_under_pressure && sums.resident + sums.committed + target / 16 > target) {
        uint64_t fair_share = share_under_pressure(&sums, held, now);
        share.yielding = fair_share < share.bytes;
        share.bytes = min_u64(share.bytes, fair_share);
    }
    share.exhausted = sums.unpageable + MIN_RESIDENT_LIMIT > target;
    if (share.exhausted) {
        /* The budget is lost already; starving the job would not win it back. */
        if (sums.unpageable > job->settings.ram + self->outside_rss)
            POST_NOTICE(NOTICE_UNPAGEABLE, sums.unpageable);
        if (sums.unpageable + MIN_RESIDENT_LIMIT > job->settings.ram)
            share.bytes = max_u64(64 * MIB, job->settings.ram / 4);
    }
    share.bytes = max_u64(share.bytes, MIN_RESIDENT_LIMIT);
    return share;
}

void budget_note_mapped_file(uint64_t bytes)
{
    if (self)
        self->mapped += bytes;
}

void budget_note_pressure(void)
{
    self->pressure_at = sys_now();
}

uint64_t budget_ram_for(uint64_t pageable)
{
    uint64_t needed = sub_sat(sum_accounts(sys_now()).resident, self->pageable) + pageable;
    return needed + margin_of(RAM_MARGIN, 2 * needed);
}

void budget_note_spill_file(uint64_t inode, int fd)
{
    self->spill_fd = (uint64_t)fd;
    self->spill_inode = inode;
}

bool budget_resize_disk(uint64_t bytes)
{
    uint64_t before = atomic_exchange(&self->disk, bytes);
    uint64_t total = 0;
    EACH_ACCOUNT (account)
        total += account->disk;
    if (bytes <= before || total <= job->settings.disk)
        return true;
    self->disk = before;
    return false;
}

void budget_add_outside_rss(int64_t bytes)
{
    self->outside_rss += (uint64_t)bytes;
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
