#include "tools/explain/find/failure.h"

/* Fewer may be output that was buffered, or a progress bar that is drawn a last time. */
enum { PROGRESS_LINES_TO_SURVIVE = 3 };

/* In a job that has survived this many, an ordinary exception counts only near the log's end. */
enum { ROUTINE_ERRORS = 1000 };

#define CAUGHT                                                                                     \
    "(?i)retrying|skipping|recover|falling back|trying again|ignoring|with exception:|"            \
    "^\\W*warning\\b"

struct search {
    struct failure *failure;
    const struct window *window;
    struct regex *caught;
    struct log_figures clues;
    const struct format *warning;
    struct log_figures warning_figures;

    struct hit hit; /* of the failure, until its excerpt is taken */
    bool was_fatal;
    size_t progress_lines, errors_survived;
    const char *last_progress; /* a line of this window */
};

static void note_clue(struct search *search, const struct hit *hit)
{
    struct failure *failure = search->failure;
    if (!key_search_confirm(search->window, hit))
        return;
    key_search_take_figures(hit, &search->clues);
    if (failure->format && !search->progress_lines)
        figures_fill_gaps(&failure->figures, &search->clues);
}

static void note_progress(struct search *search, const struct hit *hit)
{
    struct failure *failure = search->failure;
    if (!failure->format || failure->survived || search->was_fatal)
        return;
    const char *line = window_text(search->window, hit->line).start;
    if (line == search->last_progress || !key_search_confirm(search->window, hit))
        return;
    search->last_progress = line;
    failure->survived = ++search->progress_lines >= PROGRESS_LINES_TO_SURVIVE;
}

/*
 * A device's errors surface late and in disguise; what follows a failure of the host is its
 * consequence.
 */
static bool may_explain(const struct format *later, const struct format *symptom)
{
    return later->trouble == symptom->trouble ||
           (symptom->trouble != TROUBLE_HOST && symptom->trouble != TROUBLE_SHARED_MEMORY);
}

static bool displaces(const struct search *search, const struct hit *hit)
{
    const struct failure *held = search->failure;
    enum role role = hit->format->role;
    if (!held->format)
        return true;
    if (role > held->format->role)
        return held->survived || held->format->role != ROLE_SYMPTOM ||
               may_explain(hit->format, held->format);
    /* Of one line, the first reading stands. */
    if (!held->survived || (search->hit.format && hit->line == search->hit.line))
        return false;
    /* The other ranks run on for a while, and then report the loss of the one that failed. */
    if (role == ROLE_ECHO)
        return held->format->role < ROLE_SYMPTOM;
    return role > ROLE_WARNING || held->format->role == ROLE_WARNING;
}

static void hold(struct search *search, const struct hit *hit, struct log_figures *figures)
{
    struct failure *failure = search->failure;
    const struct format *format = hit->format, *before = failure->format;
    /* TensorFlow gives the size, then perhaps megabytes of statistics, and then the error. */
    if (before && before->role == ROLE_SYMPTOM && before->trouble == format->trouble &&
        !failure->survived)
        figures_fill_gaps(figures, &failure->figures);
    figures_fill_gaps(figures, &search->clues);
    search->errors_survived += failure->survived;
    failure->format = format;
    failure->figures = *figures;
    failure->warning = search->warning;
    failure->warning_figures = search->warning_figures;
    failure->survived = format->role > ROLE_WARNING &&
                        regex_match(search->caught, window_text(search->window, hit->line));
    search->hit = *hit;
    search->was_fatal = false;
    search->progress_lines = 0;
}

static bool is_routine(const struct search *search, enum role role)
{
    return search->errors_survived >= ROUTINE_ERRORS &&
           (role == ROLE_EXCEPTION || role == ROLE_ECHO) &&
           search->window->end_new < search->window->count;
}

static void note_trouble(struct search *search, const struct hit *hit)
{
    const struct format *format = hit->format;
    bool wins = displaces(search, hit);
    bool is_new_warning = format->role == ROLE_WARNING && format != search->warning;
    bool shows_death =
        (format->role == ROLE_ECHO || format->role == ROLE_EXIT) && !search->was_fatal;
    if (!(wins || is_new_warning || shows_death) || !key_search_confirm(search->window, hit))
        return;
    struct log_figures figures = {0};
    key_search_take_figures(hit, &figures);
    if (is_new_warning) {
        search->warning = format;
        search->warning_figures = figures;
    }
    if (wins) {
        hold(search, hit, &figures);
    } else if (is_new_warning && !search->failure->warning && !search->progress_lines) {
        search->failure->warning = format;
        search->failure->warning_figures = figures;
    } else if (shows_death) {
        search->was_fatal = true;
        search->failure->survived = false;
    }
}

static void visit(void *context, const struct hit *hit)
{
    if (hit->format->role == ROLE_CLUE)
        note_clue(context, hit);
    else if (hit->format->role == ROLE_PROGRESS)
        note_progress(context, hit);
    else if (!is_routine(context, hit->format->role))
        note_trouble(context, hit);
}

static void read_details(struct failure *failure)
{
    struct regex *details = regex_of(failure->format->details, REGEX_SQUEEZED);
    struct slice message = {failure->excerpt.message, failure->excerpt.message_length};
    struct log_figures found = {0};
    for (size_t from = 0; regex_match_from(details, message, from);) {
        struct log_figures one = {0};
        figures_take(&one, details);
        /* A figure that comes again belongs to the next message. */
        if (one.known & found.known)
            break;
        figures_fill_gaps(&found, &one);
        struct slice match = regex_group(details, 0);
        from = (size_t)(match.start - message.start) + match.length;
    }
    figures_fill_gaps(&found, &failure->figures);
    failure->figures = found;
}

bool failure_find(struct failure *failure, struct window *window)
{
    struct search search = {failure, window, .caught = regex_of(CAUGHT, REGEX_PLAIN)};
    bool has_text = false;
    for (; window_advance(window); has_text = true) {
        if (!has_text)
            excerpt_keep_head(&failure->excerpt, window);
        key_search_run(window, visit, &search);
        if (search.hit.format)
            excerpt_take(&failure->excerpt, window, &search.hit);
        search.hit.format = NULL;
        search.last_progress = NULL;
    }
    if (failure->format && failure->format->role == ROLE_WARNING && failure->survived)
        failure->format = NULL;
    if (failure->format && failure->format->details)
        read_details(failure);
    return has_text;
}
