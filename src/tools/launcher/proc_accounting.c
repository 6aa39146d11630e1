#include "tools/launcher/proc_accounting.h"

#include "base/sys.h"
#include "job/job.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define SILENCE (200 * MILLISECOND)
#define OVER_BUDGET_PATIENCE (2 * SECOND)

/* Reading smaps walks a process's page tables, so it gets one part in this many of the time. */
enum { SURVEY_DUTY_IN_DOUBT = 4, SURVEY_DUTY_NEAR_LIMIT = 40, SURVEY_DUTY = 400 };

enum { MOST_DISCARDED_SURVEYS = 3 };

static int open_process_file(int pid, const char *name)
{
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static bool each_line(int pid, const char *name, void (*visit)(const char *, void *), void *context)
{
    struct descriptor file = {0};
    if (descriptor_adopt(&file, open_process_file(pid, name)) != 0)
        return false;
    procfs_each_line(&file, visit, context);
    descriptor_close(&file);
    return true;
}

enum life { ALIVE, ENDING, ENDED, UNKNOWN };

static enum life read_residency(int pid, struct residency *residency)
{
    static char status[16 * KIB];
    int fd = open_process_file(pid, "status");
    ssize_t length = fd < 0 ? -1 : read(fd, status, sizeof status - 1);
    if (fd >= 0)
        close(fd);
    if (length <= 0)
        return kill(pid, 0) != 0 && errno == ESRCH ? ENDED : UNKNOWN;
    status[length] = '\0';
    if (procfs_residency(status, residency))
        return ALIVE;
    /* A zombie, unless only its first thread has ended. */
    return strstr(status, "\nThreads:\t1\n") ? ENDED : ENDING;
}

/* A file's mappings lie side by side, and it is code if any of them is executable. */
struct survey {
    uint64_t code, code_share, discount, inherited, unshared;
    uint64_t inode;
    bool is_file, executable;
    uint64_t resident, proportional, anonymous; /* of the current file, or other mapping */
};

static void finish_object(struct survey *survey)
{
    if (survey->is_file && survey->executable) {
        survey->code += minus(survey->resident, survey->anonymous);
        survey->code_share += minus(survey->proportional, survey->anonymous);
    }
    if (!survey->is_file || survey->executable)
        survey->discount += minus(survey->resident, survey->proportional);
    if (!survey->inode)
        survey->inherited += minus(survey->resident, survey->proportional);
    survey->executable = false;
    survey->resident = survey->proportional = survey->anonymous = 0;
}

static bool is_shared_memory(const char *path)
{
    static const char *const prefixes[] = {"/dev/shm/", "/memfd:", "/SYSV", "/dev/zero"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (strncmp(path, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

static void survey_line(const char *line, void *context)
{
    struct survey *survey = context;
    struct mapping mapping;
    if (procfs_mapping(line, &mapping)) {
        if (mapping.inode != survey->inode)
            finish_object(survey);
        survey->inode = mapping.inode;
        survey->is_file = mapping.inode && !is_shared_memory(mapping.path);
        survey->executable |= mapping.executable;
        return;
    }
    survey->resident += procfs_bytes(line, "Rss:");
    survey->proportional += procfs_bytes(line, "Pss:");
    survey->anonymous += procfs_bytes(line, "Anonymous:");
}

/* What each process pays of the memory that forks have shared, by the last survey. */
static uint64_t shares[MAX_ACCOUNTS];

/* The others pay from this moment, and not only once they have been surveyed again. */
static void bequeath_share(unsigned leaver)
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
            heir->discount = minus(heir->discount, part);
            heir->inherited = minus(heir->inherited, part);
            shares[i] += part;
        }
    }
}

struct count {
    unsigned processes;
    uint64_t members; /* changes with the set of processes */
    uint64_t resident, undiscounted, files, mapped_data;
};

static struct count count_processes(void)
{
    struct count count = {0};
    for (unsigned i = 0; i < job->ledger.length; i++) {
        struct account *account = &job->ledger.accounts[i];
        int pid = account->pid;
        struct residency residency;
        enum life life = pid ? read_residency(pid, &residency) : UNKNOWN;
        if (life == ENDING || life == ENDED) {
            account->resident = 0;
            bequeath_share(i);
        }
        if (life == ENDED)
            budget_close_account(account);
        if (life != ALIVE)
            continue;
        uint64_t resident = budget_resident(account, &residency);
        if (minus(sys_now(), account->measured_at) > SILENCE)
            account->resident = resident;
        count.processes++;
        count.members = count.members * 1000003 + (uint64_t)pid;
        count.resident += minus(resident, account->discount);
        count.undiscounted += resident;
        count.files += residency.file;
        count.mapped_data += min_u64(minus(residency.file, account->code), account->mapped);
    }
    return count;
}

static void enter_survey(struct account *account, const struct survey *survey)
{
    account->code = survey->code;
    account->discount = survey->discount;
    account->inherited = survey->inherited;
    account->unshared_surveyed = survey->unshared;
}

static struct finding {
    int pid;
    struct survey survey;
} found[MAX_ACCOUNTS];

/* Strangers that share the job's libraries can leave at any time, so they earn it no discount. */
static void pay_for_code_once(unsigned length)
{
    struct survey *largest = &found[0].survey;
    uint64_t paid = 0;
    for (unsigned i = 0; i < length; i++) {
        paid += found[i].survey.code_share;
        if (found[i].survey.code > largest->code)
            largest = &found[i].survey;
    }
    largest->discount = minus(largest->discount, minus(largest->code, paid));
}

static void note_shares(unsigned length)
{
    unsigned sharers = 0;
    for (unsigned i = 0; i < length; i++)
        sharers += found[i].survey.inherited > 0;
    for (unsigned i = 0; i < length; i++)
        shares[i] = sharers > 1 ? found[i].survey.inherited / (sharers - 1) : 0;
}

/*
 * Shares add up only if no process came or went while they were read. Too high a sum, even for an
 * instant, would make a job spill that fits, so the discounts that rise are entered first.
 */
static bool survey_all(struct count before)
{
    static unsigned discarded;
    unsigned length = job->ledger.length;
    for (unsigned i = 0; i < length; i++) {
        int pid = job->ledger.accounts[i].pid;
        struct survey *survey = &found[i].survey;
        *survey = (struct survey){.unshared = job->ledger.accounts[i].unshared};
        found[i].pid = pid && each_line(pid, "smaps", survey_line, survey) ? pid : -1;
        finish_object(survey);
        /* A job of one process is held to its RSS. */
        if (before.processes == 1)
            survey->discount = survey->inherited = 0;
    }
    if (count_processes().members != before.members && ++discarded <= MOST_DISCARDED_SURVEYS)
        return false;
    discarded = 0;
    pay_for_code_once(length);
    note_shares(length);
    for (int all = 0; all < 2; all++) {
        for (unsigned i = 0; i < length; i++) {
            struct account *account = &job->ledger.accounts[i];
            if (account->pid == found[i].pid &&
                (all || found[i].survey.discount > account->discount))
                enter_survey(account, &found[i].survey);
        }
    }
    return true;
}

void census_take(void)
{
    static struct count surveyed;
    static uint64_t surveyed_at, survey_took, within_budget_at;
    struct count count = count_processes();

    uint64_t now = sys_now();
    bool changed = count.processes > 1 || count.processes != surveyed.processes ||
                   count.files > surveyed.files + 2 * MIB || count.files + 2 * MIB < surveyed.files;
    bool near_limit = count.resident + count.mapped_data > job->settings.ram / 2;
    uint64_t duty = near_limit ? SURVEY_DUTY_NEAR_LIMIT : SURVEY_DUTY;
    uint64_t doubt = budget_unsurveyed();
    /* When a process leaves, the others' shares grow. */
    if ((count.members != surveyed.members && count.undiscounted > job->settings.ram) ||
        (doubt > job->settings.ram / 16 && count.resident + doubt > job->settings.ram / 4 * 3))
        duty = SURVEY_DUTY_IN_DOUBT;
    if (changed && now - surveyed_at > survey_took * duty && survey_all(count)) {
        count = surveyed = count_processes();
        surveyed_at = sys_now();
        survey_took = surveyed_at - now;
        record_peak(PEAK_MAPPED_FILES, count.mapped_data);
        record_peak(PEAK_RESIDENT, count.resident);
    } else if (count.processes == 1) {
        record_peak(PEAK_RESIDENT, count.resident);
    }

    /* Also catches a job that never calls malloc, and so never measures itself. */
    if (count.resident <= job->settings.ram || !within_budget_at)
        within_budget_at = now;
    else if (now - within_budget_at > OVER_BUDGET_PATIENCE)
        record_notice(NOTICE_UNPAGEABLE, count.resident);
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

void census_kill_all(void)
{
    for (unsigned i = 0; i < job->ledger.length; i++) {
        /* The number may be a stranger's by now, or come from another pid namespace. */
        int pid = job->ledger.accounts[i].pid;
        struct search search = {0};
        (void)snprintf(search.name, sizeof search.name, JOB_FILE_NAME, job->token);
        if (pid && pid != getpid() && each_line(pid, "maps", search_line, &search) && search.found)
            kill(pid, SIGKILL);
    }
}
