#include "tools/launcher/escapes.h"

#include "job/job.h"
#include "job/tuning.h"
#include "setup/machine/files.h"
#include "setup/text/say.h"
#include "setup/text/size.h"
#include "tools/launcher/process.h"

#include <stdlib.h>
#include <string.h>

#define SILENCE (100 * MILLISECOND)

enum { MOST_PROCESSES = 4096, MOST_MESSAGES = 8 };

struct loaded {
    char job_name[JOB_ADDRESS_SIZE];
    bool any, loader, musl, library, job;
};

static void note_mapping(const char *line, void *context)
{
    struct loaded *loaded = context;
    loaded->any = true;
    loaded->loader |= strstr(line, "/ld-") != NULL;
    loaded->musl |= strstr(line, "/ld-musl") != NULL;
    loaded->library |= strstr(line, "/liboverspill.so") != NULL;
    loaded->job |= strstr(line, loaded->job_name) != NULL;
}

static bool has_variable(int pid, const char *name, const char *part)
{
    char folder[32];
    (void)snprintf(folder, sizeof folder, "/proc/%d", pid);
    FILE *file = kernel_file_open(folder, "environ");
    char *variable = NULL;
    bool found = false;
    for (size_t room = 0; file && !found && getdelim(&variable, &room, '\0', file) > 0;)
        found = strncmp(variable, name, strlen(name)) == 0 && strstr(variable, part);
    free(variable);
    if (file)
        (void)fclose(file);
    return found;
}

/* NULL if it has not escaped. */
static const char *reason_for(int pid, bool has_account)
{
    struct loaded loaded = {0};
    (void)snprintf(loaded.job_name, sizeof loaded.job_name, JOB_FILE_NAME, job->token);
    if (!process_file_each_line(pid, "maps", note_mapping, &loaded))
        return has_account || process_has_ended(pid)
                   ? NULL
                   : "it runs as another user, or with privileges";
    if (!loaded.any || loaded.job)
        return NULL;
    if (loaded.musl)
        return "it is built for musl";
    if (!loaded.loader)
        return "it is statically linked";
    if (!has_variable(pid, "LD_PRELOAD=", "liboverspill.so"))
        return "LD_PRELOAD was replaced or removed for it; keep what is there";
    if (!loaded.library)
        return "the loader did not preload Overspill, as in a chroot or for a setuid program";
    if (!has_variable(pid, JOB_VARIABLE "=", ""))
        return JOB_VARIABLE " was removed from its environment";
    return "it cannot reach the launcher through /proc, as from a pid namespace or as another "
           "user; put 'overspill run' inside";
}

static void say_once(int pid, const char *status, const char *reason)
{
    static int told[MOST_MESSAGES];
    for (size_t i = 0; i < MOST_MESSAGES && told[i] != pid; i++) {
        if (told[i])
            continue;
        told[i] = pid;
        say("not paging %s: %s", process_describe(pid, status).label, reason);
        return;
    }
}

/* What it holds, if it has escaped. A process that is still being loaded holds too little to count.
 */
static uint64_t examine(int pid, struct account *account)
{
    struct residency residency;
    if ((account && sub_sat(sys_now(), account->measured_at) < SILENCE) ||
        !procfs_residency(process_file_text(pid, "status"), &residency))
        return 0;
    uint64_t held = residency.anonymous + residency.swapped;
    const char *reason =
        held < margin_of(ESCAPE_WORTH, budget_ram()) ? NULL : reason_for(pid, account);
    if (!reason || !procfs_residency(process_file_text(pid, "status"), &residency) ||
        residency.anonymous + residency.swapped < held / 2) /* it has run another program */
        return 0;
    if (account) /* from before its exec */
        budget_close_account(account);
    say_once(pid, process_file_text(pid, "status"), reason);
    return held;
}

struct family {
    int pids[MOST_PROCESSES];
    size_t count, next;
};

static void add_children(int tid, void *context)
{
    struct family *family = context;
    char name[48];
    (void)snprintf(name, sizeof name, "task/%d/children", tid);
    char *list = (char *)process_file_text(family->pids[family->next], name);
    for (long child; family->count < MOST_PROCESSES && (child = strtol(list, &list, 10)) > 0;)
        family->pids[family->count++] = (int)child;
}

void escapes_watch(int first)
{
    static struct duty_cycle scans;
    static struct family family;
    uint64_t now = sys_now();
    if (!duty_is_due(&scans, ESCAPE_SCAN_DUTY, now))
        return;
    uint64_t held = 0;
    family.pids[0] = first;
    for (family.next = 0, family.count = 1; family.next < family.count; family.next++) {
        int pid = family.pids[family.next];
        int index = budget_account_index(&job->ledger, pid);
        struct account *account = index < 0 ? NULL : &job->ledger.accounts[index];
        if (account && account->is_launcher)
            continue;
        held += examine(pid, account);
        process_each_thread(pid, add_children, &family);
    }
    job->ledger.outsiders = held;
    duty_note_run(&scans, ESCAPE_SCAN_DUTY, sys_now() - now, sys_now());
}
