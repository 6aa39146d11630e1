#include "tools/verify/trial.h"

#include "base/sys.h"
#include "setup/text/say.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* For a process that writes digests but makes no steps, while another has finished. */
#define PATIENCE (10 * SECOND)

static int digests_fd;
static size_t processes_before; /* in the last trial; one may be slow to start in this one */

/* Written by the probe's launcher, which is a child. */
static struct outcome {
    bool was_cut_off, was_hindered;
    uint64_t spilled;
} * outcome;

static bool has_made_its_steps(void)
{
    static struct digests digests;
    static uint64_t grew_at;
    size_t before = digests.count;
    size_t finished = 0;
    digests_read(&digests, digests_fd);
    grew_at = digests.count > before ? sys_now() : grew_at;
    for (size_t i = 0; i < digests.process_count; i++)
        finished += digests.processes[i].has_finished;
    size_t expected = max_u64(digests.process_count, processes_before);
    return finished && (finished == expected || sys_now() - grew_at > PATIENCE);
}

static bool watch(void)
{
    const struct notice *notices = job->notices.each;
    outcome->was_hindered = job->notices.stopped || notices[NOTICE_REFUSED].posted ||
                            notices[NOTICE_GPU_EXHAUSTED].posted;
    outcome->spilled = stats_get(TOTAL_WRITTEN) + stats_get(PEAK_OVERFLOW) +
                       stats_get(TOTAL_OFFLOADED) + stats_get(TOTAL_STREAMED);
    outcome->was_cut_off |= has_made_its_steps();
    return outcome->was_cut_off;
}

void trial_run(struct trial *trial, uint64_t steps)
{
    char request[96];
    struct probe *probe = &trial->probe;
    digests_fd = memfd_create("digests", MFD_CLOEXEC);
    outcome =
        mmap(NULL, sizeof *outcome, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    probe->output = tmpfile();
    if (digests_fd < 0 || outcome == MAP_FAILED || !probe->output ||
        fcntl(fileno(probe->output), F_SETFD, FD_CLOEXEC) != 0)
        fail("cannot make a temporary file: %s", strerror(errno));
    (void)snprintf(request, sizeof request, "%" PRIu64 ":/proc/%d/fd/%d", steps, getpid(),
                   digests_fd);
    setenv(DIGESTS_VARIABLE, request, 1);
    probe->options.watch = watch;
    probe_run(probe);

    digests_read(&trial->digests, digests_fd);
    processes_before = trial->digests.process_count;
    trial->was_cut_off = outcome->was_cut_off;
    trial->was_hindered = outcome->was_hindered && probe->status;
    trial->spilled = outcome->spilled;
    munmap(outcome, sizeof *outcome);
    close(digests_fd);
}

void trial_destroy(struct trial *trial)
{
    digests_destroy(&trial->digests);
    (void)fclose(trial->probe.output);
    profile_destroy(trial->probe.profile);
    probe_close(&trial->probe);
}
