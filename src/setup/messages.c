#include "setup/messages.h"

#include "base/sys.h"
#include "job/job.h"
#include "setup/machine/files.h"
#include "setup/text/say.h"
#include "setup/text/size.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

static bool quiet;

void messages_set_quiet(bool new_quiet)
{
    quiet = new_quiet;
}

static void say_not_paging(const struct notice *notice, enum disable_reason reason)
{
    static const char *const reasons[DISABLED_CUDA] = {
        [DISABLED_NO_ADDRESS_SPACE] =
            "the kernel refuses it the addresses that paging needs, as with vm.overcommit_memory=2",
        [DISABLED_RESOURCE_LIMIT] = "its 'ulimit -v' or 'ulimit -d' leaves too little for paging; "
                                    "raise that, or give a smaller --ram",
        [DISABLED_NO_FAULT_BACKEND] = "no fault back end works there",
        [DISABLED_NO_THREADS] =
            "it can start no thread, as under 'ulimit -u', or after clone or unshare",
        [DISABLED_ASYNC_IO] = "it uses asynchronous I/O (io_uring or AIO), which reaches memory "
                              "unseen; paging goes on once it has closed its rings",
        [DISABLED_RDMA] = "it uses RDMA, which reaches memory unseen",
        [DISABLED_LOCKED_MEMORY] = "it has locked all its memory",
        [DISABLED_SANITIZER] = "it is built with a sanitizer, which must see every block",
        [DISABLED_SECOND_LIBC] = "it has loaded a second libc with dlmopen",
    };
    int error = (int)notice->figures.value[0];
    say("not paging process %d (%s): %s%s%s", notice->pid, notice->name, reasons[reason],
        error ? ": " : "", error ? strerror(error) : "");
}

static bool has_unpaged_process(void)
{
    bool found = job->ledger.outsiders > 0;
    for (unsigned reason = 0; reason < DISABLED_CUDA; reason++)
        found |= job->notices.each[NOTICE_NOT_PAGING + reason].posted;
    return found;
}

static void say_over_budget(uint64_t bytes)
{
    if (job->notices.each[NOTICE_CUDA_NOT_PAGED].posted)
        say("the job holds %s and only %s of RAM are available; a process that uses CUDA is "
            "paged only if you give --ram",
            SIZE_TEXT(bytes), SIZE_TEXT(budget_ram()));
    else if (has_unpaged_process())
        say("with what is not paged, the job holds %s, which is more than its %s of RAM; going on "
            "over budget",
            SIZE_TEXT(bytes), SIZE_TEXT(budget_ram()));
    else
        say("%s of the job's memory cannot be spilled (such as code, stacks, shared and "
            "pinned memory), which is more than its %s of RAM; going on over budget",
            SIZE_TEXT(bytes), SIZE_TEXT(budget_ram()));
}

/* Says `event`, and then why nothing more can be written. */
static void say_write_failed(const char *event, int error)
{
    const struct job_settings *settings = &job->settings;
    if (!*settings->spill_dir)
        say("%s: RAM is full and there is no spill folder; name one with --spill-dir", event);
    else if (error == EDQUOT)
        say("%s: the spill files in %s have reached %s (--disk), or your quota; raise --disk or "
            "--ram",
            event, settings->spill_dir, SIZE_TEXT(settings->disk));
    else if (error == EFBIG)
        say("%s: the spill file has reached the limit on file size; raise 'ulimit -f' or --ram",
            event);
    else
        say("%s: cannot write to the spill file in %s: %s; choose another --spill-dir", event,
            settings->spill_dir, strerror(error));
}

struct code_search {
    uintptr_t address;
    char library[64];
};

static void find_library(const char *line, void *context)
{
    struct code_search *search = context;
    struct mapping mapping;
    if (procfs_mapping(line, &mapping) && mapping.start <= search->address &&
        search->address < mapping.end && strrchr(mapping.path, '/'))
        (void)snprintf(search->library, sizeof search->library, "%s",
                       strrchr(mapping.path, '/') + 1);
}

static void say_cannot_swap(const struct notice *notice)
{
    const uint64_t *figures = notice->figures.value;
    int error = (int)figures[5];
    struct code_search mapper = {figures[3], "a library"};
    process_file_each_line(notice->pid, "maps", find_library, &mapper);
    char event[384];
    (void)snprintf(
        event, sizeof event,
        "process %d (%s) has %s of small objects, %s of static data, %s in mappings such "
        "as %s's and %s written in mapped files, and not all of it can be spilled",
        notice->pid, notice->name, SIZE_TEXT(figures[0]), SIZE_TEXT(figures[6]),
        SIZE_TEXT(figures[1]), mapper.library, SIZE_TEXT(figures[2]));
    if (figures[4] == SWAP_CANNOT_WRITE)
        say_write_failed(event, error);
    else if (figures[4] == SWAP_CANNOT_MAP)
        say("%s: it has too many mappings; raise vm.max_map_count or --ram", event);
    else if (figures[4] == SWAP_NEAR_DEVICE)
        say("%s: a device's driver may be using it; load the data in a process without the GPU, "
            "such as a loader worker",
            event);
    else if (figures[4] == SWAP_UNTRUSTED)
        say("%s: that code may change its mappings without libc, as Go does; only more --ram "
            "would help",
            event);
    else if (figures[4] == SWAP_HAS_UNSEEN_WRITER)
        say("%s: it shares its memory with another process, or uses userfaultfd; only more --ram "
            "would help",
            event);
    else if (figures[4] == SWAP_CANNOT_SURVEY)
        say("%s: it cannot read its own /proc/self/pagemap, as under gVisor", event);
    else if (error == ETIMEDOUT)
        say("%s: one of its threads will not pause", event);
    else
        say("%s: that takes ptrace, which is refused here (%s); it needs kernel.yama.ptrace_scope "
            "of 0 or 1, or CAP_SYS_PTRACE, and no debugger",
            event, strerror(error));
}

static void say_shared_moved(uint64_t shm_bytes)
{
    if (shm_bytes)
        say("the job's shared memory does not fit in /dev/shm, which has %s; backing the rest "
            "with files in %s",
            SIZE_TEXT(shm_bytes), job->settings.spill_dir);
    else
        say("the job's shared memory does not fit in its %s of RAM; backing the rest with files "
            "in %s",
            SIZE_TEXT(budget_ram()), job->settings.spill_dir);
}

static void say_shared_stays(uint64_t bytes, int error)
{
    char event[64];
    (void)snprintf(event, sizeof event, "cannot back %s of shared memory", SIZE_TEXT(bytes));
    say_write_failed(event, error);
}

static void say_refused(uint64_t bytes, int error)
{
    char event[64];
    (void)snprintf(event, sizeof event, "refused an allocation of %s", SIZE_TEXT(bytes));
    if (error)
        say_write_failed(event, error);
    else
        say("%s: no room for it in %s of RAM and %s of disk", event, SIZE_TEXT(budget_ram()),
            SIZE_TEXT(job->settings.disk));
}

static const char *shortage_text(uint64_t shortage)
{
    static char cause[160];
    const struct job_settings *settings = &job->settings;
    if (shortage == SHORT_OF_OVERFLOW)
        (void)snprintf(cause, sizeof cause, "--overflow allows %s", SIZE_TEXT(settings->overflow));
    else if (shortage == SHORT_OF_RAM)
        (void)snprintf(cause, sizeof cause, "the job's %s of RAM are full",
                       SIZE_TEXT(budget_ram()));
    else
        (void)snprintf(cause, sizeof cause, "%s",
                       shortage == SHORT_OF_PINNING
                           ? "the driver will pin no more RAM"
                           : "this driver cannot put cuMemCreate's memory in RAM (in PyTorch, "
                             "turn expandable_segments off)");
    return cause;
}

static void say_gpu_exhausted(const uint64_t *figures)
{
    say("out of GPU memory: the job asked for %s more, with %s on the GPU and %s in RAM, and %s; "
        "it gets its usual error",
        SIZE_TEXT(figures[0]), SIZE_TEXT(figures[1]), SIZE_TEXT(figures[2]),
        shortage_text(figures[3]));
}

static void say_link_bound(const uint64_t *figures)
{
    say("the job is bound by the link to the GPU: its copies add up to %d%% of its time; %s",
        (int)figures[0],
        figures[1] ? "a larger batch, 16-bit weights, LoRA or more GPU memory would help"
                   : "each call needs the weights again, as when decoding one token at a time; a "
                     "larger batch, smaller weights or more GPU memory would help");
}

static void say_strict(const uint64_t *figures)
{
    const char *cause =
        figures[2] ? "some memory, such as NCCL's, cannot overflow"
        : job->notices.each[NOTICE_CUDA_NOT_PAGED].posted
            ? "a process that uses CUDA is paged only if you give --ram"
        : has_unpaged_process() ? "one of its processes is not paged"
        : job->notices.each[NOTICE_UNPAGEABLE].posted
            ? "that much cannot be spilled (such as code, stacks, shared and pinned memory)"
            : "it grew faster than it could be spilled, or cannot be";
    say("%s: the job passed its budget under --strict: it held %s %s, and may have %s; %s",
        figures[3] ? "failed" : "stopped", SIZE_TEXT(figures[0]),
        figures[2] ? "on a GPU" : "of RAM", SIZE_TEXT(figures[1]), cause);
}

static void say_stop(enum notice_kind kind, const struct notice *notice)
{
    int error = (int)notice->figures.value[0];
    if (kind == STOP_THRASHING)
        say("stopped: the job has thrashed for a minute; run it with --ram %s, or with "
            "--keep-going",
            SIZE_OPTION(notice->figures.value[0]));
    else if (kind == STOP_WRITE_FAILED)
        say_write_failed("stopped", error);
    else if (kind == STOP_READ_FAILED)
        say("stopped: cannot read spilled memory back from %s: %s; the job was given no wrong data",
            job->settings.spill_dir,
            error == EBADMSG   ? "the file is corrupted (wrong checksum)"
            : error == ENODATA ? "the file has been cut short"
                               : strerror(error));
    else if (kind == STOP_MAPPING_FAILED)
        say("stopped: cannot map memory in process %d: %s%s", notice->pid, strerror(error),
            error == ENOMEM ? "; vm.max_map_count may be too low" : "");
    else if (kind == STOP_NO_THREADS)
        say("stopped: cannot start a thread in process %d: %s", notice->pid, strerror(error));
    else if (kind == STOP_OVER_BUDGET)
        say_strict(notice->figures.value);
    else if (kind == STOP_RAW_FORK)
        say("stopped: process %d was made by a raw clone system call, and so cannot use its "
            "parent's large blocks",
            notice->pid);
}

static void say_notice(enum notice_kind kind, const struct notice *notice)
{
    const struct job_settings *settings = &job->settings;
    const uint64_t *figures = notice->figures.value;
    switch (kind) {
    case NOTICE_SPILLING:
        if (!quiet)
            say("the job needs more than %s of RAM; spilling to %s", SIZE_TEXT(figures[0]),
                settings->spill_dir);
        break;
    case NOTICE_GAVE_WAY:
        if (!quiet)
            say("there is less memory for the job now, so its budget has fallen from %s to %s; it "
                "rises again when there is more",
                SIZE_TEXT(settings->ram), SIZE_TEXT(figures[0]));
        break;
    case NOTICE_UNPAGEABLE:
        if (!settings->strict) /* which stops the job instead */
            say_over_budget(figures[0]);
        break;
    case NOTICE_THRASHING:
        say("the job is thrashing: it works on more memory at once than fits, and waits for the "
            "disk %d%% of the time; --ram %s would do; %s",
            (int)figures[1], SIZE_OPTION(figures[0]),
            budget_stops_thrashing() ? "stopping it after a minute of this" : "keeping going");
        break;
    case NOTICE_DISK_BOUND:
        say("the job waits for the disk %d%% of the time; a faster --spill-dir would help, and "
            "with --ram %s it would not spill",
            (int)figures[1], SIZE_OPTION(figures[0]));
        break;
    case NOTICE_SWAP_BOUND:
        say("the job keeps waiting for memory that has been spilled, %d times a second; with "
            "--ram %s it would not spill",
            (int)figures[1], SIZE_OPTION(figures[0]));
        break;
    case NOTICE_CANNOT_SWAP:
        say_cannot_swap(notice);
        break;
    case NOTICE_SHARED_MOVED:
        if (!quiet)
            say_shared_moved(figures[0]);
        break;
    case NOTICE_SHARED_STAYS:
        say_shared_stays(figures[0], (int)figures[1]);
        break;
    case NOTICE_WEAR:
        say("at this rate the job writes %.1f TB a day to %s; a consumer SSD is made for about 600 "
            "times its size in all, so give a long run more --ram",
            (double)figures[0] / 1e12, settings->spill_dir);
        break;
    case NOTICE_OFF_LEDGER:
        say("the job's other processes do not count the memory of process %d (%s): %s", notice->pid,
            notice->name,
            figures[0] ? "the job has more than 2,048 at once" : "it has a /proc of its own");
        break;
    case NOTICE_REFUSED:
        say_refused(figures[0], (int)figures[1]);
        break;
    case NOTICE_OVERFLOW:
        if (!quiet)
            say("GPU %d is full at %s; %s of its memory is now in RAM, where kernels reach it "
                "slowly, over PCIe",
                (int)figures[0], SIZE_TEXT(figures[1]), SIZE_TEXT(figures[2]));
        break;
    case NOTICE_GPU_EXHAUSTED:
        say_gpu_exhausted(figures);
        break;
    case NOTICE_OFFLOADING:
        if (!quiet)
            say("the step needs more than %s; saved activations now wait elsewhere until backward",
                SIZE_TEXT(figures[0]));
        break;
    case NOTICE_OFFLOAD_FAILED:
        say("cannot offload more activations: %s",
            figures[0] == ENODEV ? "the GPU has reported an error" : strerror((int)figures[0]));
        break;
    case NOTICE_RELOCATED:
        if (!quiet)
            say("activations are not enough; moved %s of optimizer state and frozen weights to RAM",
                SIZE_TEXT(figures[0]));
        break;
    case NOTICE_MADE_HEADROOM:
        if (!quiet)
            say("moved %s of weights and state to RAM, so that the driver has room for kernels",
                SIZE_TEXT(figures[0]));
        break;
    case NOTICE_MAKING_WAY:
        if (!quiet)
            say("weights and training state now make way on the GPU, and come back for their use");
        break;
    case NOTICE_STREAMING:
        if (!quiet)
            say("streaming %s of weights and %s of gradients and optimizer state; each step or "
                "call "
                "copies %s, in %.3g s",
                SIZE_TEXT(figures[0]), SIZE_TEXT(figures[1]), SIZE_TEXT(figures[2]),
                (double)figures[3] / SECOND);
        break;
    case NOTICE_LINK_BOUND:
        if (!quiet)
            say_link_bound(figures);
        break;
    case NOTICE_NO_HOME:
        say("cannot move another %s off the GPU: %s of weights and training state are in RAM, and "
            "%s; they cannot go on to the disk, since a kernel may read them at any time",
            SIZE_TEXT(figures[0]), SIZE_TEXT(figures[1]), shortage_text(figures[2]));
        break;
    case NOTICE_GRAPH_KEEPS_PLACES:
        say("the job has captured a CUDA graph, which keeps addresses, so nothing streams any "
            "more; "
            "%s of weights and training state stay in RAM, where kernels reach them slowly",
            SIZE_TEXT(figures[0]));
        break;
    case NOTICE_STEP_TIME:
        if (!quiet)
            say("a step took %.3g s before spilling began, and takes %.3g s now",
                (double)figures[0] / SECOND, (double)figures[1] / SECOND);
        break;
    case NOTICE_OWN_CEILING:
    case NOTICE_NO_HEADROOM:
    case NOTICE_CUDA_NOT_PAGED:
        break;
    default:
        if (kind >= NOTICE_NOT_PAGING && kind < NOTICE_OFF_LEDGER)
            say_not_paging(notice, kind - NOTICE_NOT_PAGING);
        else
            say_stop(kind, notice);
    }
}

/* A notebook's restarted kernel is a new job to its user. */
static void forget_notices_of_the_dead(void)
{
    for (enum notice_kind kind = 0; kind < STOP_THRASHING; kind++) {
        struct notice *notice = &job->notices.each[kind];
        if (notice->is_said && kill(notice->pid, 0) != 0 && errno == ESRCH) {
            notice->posted = false;
            notice->is_said = false;
            job->notices.claimed[kind] = false;
        }
    }
}

void messages_relay(void)
{
    static unsigned kernel_count;
    if (kernel_count != job->notebooks.kernel_count) {
        kernel_count = job->notebooks.kernel_count;
        forget_notices_of_the_dead();
    }
    for (enum notice_kind kind = 0; kind < NOTICE_KINDS; kind++) {
        struct notice *notice = &job->notices.each[kind];
        if (notice->posted && !notice->is_said) {
            say_notice(kind, notice);
            notice->is_said = true;
        }
    }
}

void messages_after_failure(void)
{
    const struct notice *ceiling = &job->notices.each[NOTICE_OWN_CEILING];
    if (ceiling->posted)
        say("if the job ran out of GPU memory: TensorFlow and JAX keep to a ceiling of their own, "
            "and overflow only if you give --overflow or --gpu; try --overflow %s",
            SIZE_OPTION(min_u64(ceiling->figures.value[0], job->settings.overflow)));
    const struct notice *full = &job->notices.each[NOTICE_NO_HEADROOM];
    if (full->posted && !job->notices.each[NOTICE_GPU_EXHAUSTED].posted)
        say("if the job failed in a CUDA library or a kernel launch: it had filled the GPU, where "
            "the driver needs room to load kernels; try --gpu %" PRIu64 "M",
            full->figures.value[0] / MIB);
}

void messages_summarise(uint64_t resident, uint64_t elapsed)
{
    if (quiet)
        return;
    uint64_t files = stats_get(PEAK_MAPPED_FILES);
    char mapped[64] = "";
    if (files >= 16 * MIB)
        (void)snprintf(mapped, sizeof mapped, ", plus %s of mapped files", SIZE_TEXT(files));
    uint64_t written = stats_get(TOTAL_WRITTEN);
    uint64_t asked = stats_get(PEAK_ASKED);
    say("the job asked for %s; peak resident %s of %s%s", SIZE_TEXT(asked ? asked : resident),
        SIZE_TEXT(resident), SIZE_TEXT(max_u64(job->settings.ram, stats_get(PEAK_BUDGET))), mapped);
    if (stats_get(PEAK_ON_DEVICE) || stats_get(PEAK_OVERFLOW))
        say("peak on a GPU %s; peak overflow to RAM %s", SIZE_TEXT(stats_get(PEAK_ON_DEVICE)),
            SIZE_TEXT(stats_get(PEAK_OVERFLOW)));
    if (stats_get(PEAK_SHARED_FILES))
        say("at most %s of shared memory was backed by the spill folder",
            SIZE_TEXT(stats_get(PEAK_SHARED_FILES)));
    if (stats_get(TOTAL_OFFLOADED))
        say("offloaded %s of activations in all", SIZE_TEXT(stats_get(TOTAL_OFFLOADED)));
    if (stats_get(TOTAL_RELOCATED))
        say("moved %s of weights and state in all", SIZE_TEXT(stats_get(TOTAL_RELOCATED)));
    if (stats_get(TOTAL_STREAMED))
        say("streamed %s of weights and training state in all; at most %s were off a GPU",
            SIZE_TEXT(stats_get(TOTAL_STREAMED)), SIZE_TEXT(stats_get(PEAK_STREAMED)));
    say("wrote %s, read %s, waited %.1f s for the disk in %.1f s", SIZE_TEXT(written),
        SIZE_TEXT(stats_get(TOTAL_READ)), (double)stats_get(TOTAL_WAITED) / SECOND,
        (double)elapsed / SECOND);
}
