#include "tools/recorder/recorder.h"

#include "job/job.h"
#include "tools/recorder/loader_workers.h"
#include "tools/recorder/origin_stats.h"
#include "tools/recorder/output.h"
#include "tools/recorder/peaks.h"
#include "tools/recorder/step_stats.h"
#include "tools/recorder/tracker.h"
#include "tools/recorder/usage_sampler.h"

#include <string.h>
#include <time.h>

#define WRITER_PATIENCE SECOND
#define BRIEF_CALM (2 * MICROSECONDS_A_SECOND)
#define LONG_CALM (15 * MICROSECONDS_A_SECOND)
#define LONGEST_PROBE (900 * MICROSECONDS_A_SECOND)

enum { ENOUGH_STEPS = 3, ENOUGH_BACKWARD_PASSES = 130, ENOUGH_TURNOVER = 6 };

static uint64_t began_at;

static void set_clock(uint64_t time)
{
    uint64_t elapsed = minus(time, began_at) / (SECOND / MICROSECONDS_A_SECOND);
    watch.now = max_u64(watch.now, elapsed);
}

void watch_begin(char *const *command, void (*take)(const struct entry *entry))
{
    began_at = sys_now();
    output_begin(take);
    neighbours_begin();
    output((struct entry){ENTRY_START,
                          .start = {(uint64_t)time(NULL), job->settings.ram, job->settings.disk}});
    for (size_t i = 0; command[i] && i < MOST_ARGUMENTS; i++)
        output((struct entry){ENTRY_ARGUMENT, .texts = {command[i]}});
}

/* A free may be among them, and its block would look like a leak. */
static void notice_lost_events(void)
{
    static uint64_t allocations, others;
    uint64_t allocations_now = job->journal.dropped_allocations;
    uint64_t others_now = job->journal.dropped_others;
    watch.totals.lost_events += allocations_now - allocations + others_now - others;
    if (others_now != others)
        EACH_PROCESS (process)
            tracker_forget_blocks(process);
    allocations = allocations_now;
    others = others_now;
}

/* Returns how many there were. */
static size_t take_events(bool is_last)
{
    static uint64_t moved_at;
    struct journal *journal = &job->journal;
    uint64_t now = sys_now();
    size_t count = 0;
    for (; count < JOURNAL_SLOTS && journal->taken < journal->claimed; count++) {
        struct journal_event event;
        if (journal_take(journal, &event)) {
            set_clock(min_u64(event.time, now));
            tracker_take(&event);
        } else if (is_last || (count == 0 && now - moved_at > WRITER_PATIENCE)) {
            journal_skip(journal);
        } else {
            break;
        }
    }
    if (count || journal->taken == journal->claimed)
        moved_at = now;
    notice_lost_events();
    set_clock(now);
    return count;
}

static void output_totals(bool is_last)
{
    static struct entry written;
    watch.totals.ram_asked = record_total(PEAK_ASKED);
    watch.totals.most_offloaded = record_total(PEAK_OFFLOADED);
    watch.totals.counts_offloaded = 1;
    struct entry entry = {ENTRY_TOTALS, .totals = watch.totals};
    bool is_news = is_last;
    for (size_t i = 0; i < MOST_ENTRY_NUMBERS; i++)
        is_news |= has_risen(entry.numbers[i], written.numbers[i]);
    if (is_news)
        output(written = entry);
}

static void output_all(bool is_last)
{
    sampler_output(is_last);
    tallies_output(is_last);
    peaks_output(is_last);
    output_totals(is_last);
}

bool watch_tick(void)
{
    size_t events = take_events(false);
    sampler_measure();
    output_all(false);
    return events > JOURNAL_SLOTS / 64;
}

void watch_end(struct end_entry end)
{
    take_events(true);
    spans_end();
    output_all(true);
    output((struct entry){ENTRY_END, .end = end});
}

bool watch_has_seen_enough(void)
{
    bool awaits_torch = false;
    if (watch.now > LONGEST_PROBE)
        return true;
    EACH_PROCESS (process)
        awaits_torch |= process->uses_torch && !watch.lead;
    if (watch.lead && (watch.totals.steps || watch.lead->backward_passes))
        return watch.totals.steps >= ENOUGH_STEPS ||
               (!watch.totals.steps && watch.lead->backward_passes >= ENOUGH_BACKWARD_PASSES);
    double turnover;
    uint64_t rose_at = peaks_last_rise(&turnover);
    uint64_t calm = watch.now - rose_at;
    /* PyTorch has yet to show a backward pass, and may be only checking its validation. */
    if (awaits_torch || watch.lead)
        return !awaits_torch && calm > max_u64(4 * LONG_CALM, 2 * rose_at);
    return calm > (turnover >= ENOUGH_TURNOVER ? BRIEF_CALM : max_u64(LONG_CALM, 2 * rose_at));
}
