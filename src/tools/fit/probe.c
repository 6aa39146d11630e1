#include "tools/fit/probe.h"

#include "base/sys.h"
#include "setup/text/say.h"
#include "tools/launcher/launch.h"
#include "tools/record/reader.h"
#include "tools/report/profile/words.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define POLL_INTERVAL (50 * MILLISECOND)

enum { LAST_WORDS_BYTES = 2000, POLLS_A_SECOND = SECOND / POLL_INTERVAL };

static char *fill_in(const char *word, uint64_t batch)
{
    char *filled = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&filled, &length);
    if (!out)
        fail("out of memory");
    for (const char *found; (found = strstr(word, BATCH_PLACEHOLDER));
         word = found + strlen(BATCH_PLACEHOLDER))
        (void)fprintf(out, "%.*s%" PRIu64, (int)(found - word), word, batch);
    (void)fputs(word, out);
    (void)fclose(out);
    return filled;
}

struct text probe_command_line(char *const *command, uint64_t batch)
{
    struct text line = {0};
    for (size_t i = 0; command[i]; i++) {
        char *word = fill_in(command[i], batch);
        text_add(&line, i ? " " : "");
        text_add_quoted(&line, word);
        free(word);
    }
    text_make_printable(&line);
    return line;
}

static _Noreturn void become_launcher(char *const *command, uint64_t batch, struct size ram,
                                      const char *record, int output)
{
    size_t count = 0;
    while (command[count])
        count++;
    char **filled = calloc(count + 1, sizeof *filled);
    for (size_t i = 0; filled && i < count; i++)
        filled[i] = fill_in(command[i], batch);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (!filled || !freopen("/dev/null", "r", stdin) || dup2(output, STDOUT_FILENO) < 0 ||
        dup2(output, STDERR_FILENO) < 0)
        fail("cannot start a probe: %s", strerror(errno));

    setenv("OVERSPILL_BATCH", fill_in(BATCH_PLACEHOLDER, batch), 1);
    /* Or these two would take most of the GPU, whatever the batch. */
    setenv("TF_FORCE_GPU_ALLOW_GROWTH", "true", 0);
    setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false", 0);
    const char *folder = getenv("OVERSPILL_SPILL_DIR");
    _exit(launch(&(struct run_options){.ram = ram,
                                       .spill_dir = folder && *folder ? folder : NULL,
                                       .record = record,
                                       .quiet = true,
                                       .is_probe = true,
                                       .command = filled}));
}

static struct profile *read_profile(const char *record)
{
    struct profile *profile = profile_create();
    FILE *file = fopen(record, "re");
    if (file) {
        record_read(file, profile_take, profile);
        (void)fclose(file);
    }
    return profile;
}

static struct text describe(const struct profile *profile, uint64_t batch)
{
    const struct memory *gpu = profile_busiest_gpu(profile);
    struct text words = {0};
    text_add(&words, "batch %" PRIu64 ": ", batch);
    if (gpu)
        text_add(&words, "%s on the GPU, ", SIZE_TEXT(gpu->peak.bytes));
    text_add(&words, "%s of RAM, ", SIZE_TEXT(profile->memories[PLACE_RAM]->peak.bytes));
    if (profile->totals.steps)
        text_add(&words, "%" PRIu64 " step%s in ", profile->totals.steps,
                 plural(profile->totals.steps));
    text_add(&words, "%s", words_for_duration(seconds_of(profile->time)).chars);
    return words;
}

/* On a terminal, one line is rewritten each second. */
static int await(pid_t child, const char *record, uint64_t batch)
{
    int status = 0;
    bool is_live = isatty(STDERR_FILENO);
    int shown = 0;
    if (!is_live)
        say("trying batch %" PRIu64, batch);
    for (int polls = 0; waitpid(child, &status, WNOHANG) == 0; polls++) {
        if (is_live && polls % POLLS_A_SECOND == 0) {
            struct profile *profile = read_profile(record);
            shown = fprintf(stderr, "\roverspill: %-60s", describe(profile, batch).chars);
            profile_destroy(profile);
        }
        sys_sleep(POLL_INTERVAL);
    }
    if (shown)
        (void)fprintf(stderr, "\r%*s\r", shown - 1, "");
    return status;
}

static void show_last_words(int output)
{
    char words[LAST_WORDS_BYTES + 1];
    off_t start = (off_t)sub_sat((uint64_t)lseek(output, 0, SEEK_END), LAST_WORDS_BYTES);
    ssize_t length = pread(output, words, LAST_WORDS_BYTES, start);
    words[length > 0 ? length : 0] = '\0';
    char *rest = words;
    if (start > 0)
        strsep(&rest, "\n");
    for (const char *line; (line = strsep(&rest, "\r\n"));) {
        struct text text = {0};
        text_add_printable(&text, line, strlen(line));
        if (*line)
            (void)fprintf(stderr, "  %s\n", text.chars);
    }
}

struct profile *probe_run(char *const *command, uint64_t batch, struct size ram, bool explains)
{
    char record[48];
    int record_fd = memfd_create("record", MFD_CLOEXEC);
    int output = memfd_create("output", MFD_CLOEXEC);
    (void)snprintf(record, sizeof record, "/proc/self/fd/%d", record_fd);
    (void)signal(SIGCHLD, SIG_DFL);
    pid_t child = record_fd < 0 || output < 0 ? -1 : fork();
    if (child < 0)
        fail("cannot start a probe: %s", strerror(errno));
    if (child == 0)
        become_launcher(command, batch, ram, record, output);

    int status = await(child, record, batch);
    struct profile *profile = status == 0 ? read_profile(record) : NULL;
    if (profile)
        say("%s", describe(profile, batch).chars);
    else if (WIFSIGNALED(status))
        say("batch %" PRIu64 ": the command was ended by signal %d", batch, WTERMSIG(status));
    else
        say("batch %" PRIu64 ": the command failed with status %d", batch, WEXITSTATUS(status));
    if (!profile && explains)
        show_last_words(output);
    close(record_fd);
    close(output);
    return profile;
}
