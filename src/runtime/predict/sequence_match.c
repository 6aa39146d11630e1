#include "runtime/predict/sequence_match.h"

#include "base/sys.h"
#include "job/tuning.h"

enum {
    ANCHOR = 0,
};

struct item_seen {
    uint64_t label;
    uint32_t signature;
    uint32_t since_same_context; /* 0 if there was none */
};

bool sequence_match_init(struct sequence_match *matcher, uint32_t capacity, unsigned context)
{
    /* Counting starts high enough for every look back. */
    *matcher = (struct sequence_match){.context = context,
                                       .capacity = capacity,
                                       .count = 2 * (uint64_t)capacity,
                                       .items = sys_table(capacity * sizeof *matcher->items),
                                       .latest = sys_table(capacity * sizeof *matcher->latest)};
    return matcher->items && matcher->latest;
}

void sequence_match_destroy(struct sequence_match *matcher)
{
    sys_unmap(matcher->items, matcher->capacity * sizeof *matcher->items);
    sys_unmap(matcher->latest, matcher->capacity * sizeof *matcher->latest);
}

static struct item_seen *item(const struct sequence_match *matcher, uint64_t index)
{
    return &matcher->items[index & (matcher->capacity - 1)];
}

static bool is_past(const struct sequence_match *matcher, uint64_t index)
{
    return index < matcher->count && index > 2 * (uint64_t)matcher->capacity &&
           matcher->count - index < matcher->capacity - MATCH_MAX_PROOF;
}

/* How many items, up to `most`, end both at `index` and at the present. */
static unsigned agreement(const struct sequence_match *matcher, uint64_t index, unsigned most)
{
    unsigned length = 0;
    while (length < most && is_past(matcher, index - length) &&
           item(matcher, index - length)->signature ==
               item(matcher, matcher->count - length)->signature)
        length++;
    return length;
}

/* The nearest place within `reach` where `context` items agree, or 0. */
static uint64_t look_around(const struct sequence_match *matcher, uint64_t index, unsigned reach,
                            unsigned context)
{
    for (unsigned distance = 1; distance <= reach; distance++) {
        if (agreement(matcher, index + distance, context) == context)
            return index + distance;
        if (agreement(matcher, index - distance, context) == context)
            return index - distance;
    }
    return 0;
}

static void follow(const struct sequence_match *matcher, struct candidate *candidate,
                   unsigned context)
{
    uint64_t expected = candidate->at + 1;
    uint64_t found = agreement(matcher, expected, 1) ? expected : 0;
    if (!found)
        found = look_around(matcher, expected, context == 1 ? MATCH_JITTER : MATCH_SKIP, 1);
    /* Where one item is enough to tell a place, items come from several threads, in any order. */
    bool in_step = found == expected || (found && context == 1);
    if (!found && (candidate->misses || context == 1))
        found = look_around(matcher, expected, MATCH_REACH, context);
    /* What it has followed so far says nothing for a candidate that has been lost for a while. */
    candidate->misses = in_step ? 0 : candidate->misses + 1;
    if (candidate->misses >= MATCH_MAX_MISSES)
        candidate->born = matcher->count;
    candidate->at = found ? found : candidate->at;
    candidate->score +=
        in_step ? MATCH_GAIN * (1 - candidate->score) : -MATCH_LOSS * candidate->score;
    if (candidate->score < MATCH_HOPELESS || !is_past(matcher, candidate->at))
        *candidate = (struct candidate){0};
}

#define EACH_CANDIDATE(each)                                                                       \
    for (struct candidate *each = matcher->candidates;                                             \
         each < matcher->candidates + MATCH_CANDIDATES; each++)

static void merge_duplicates(struct sequence_match *matcher)
{
    EACH_CANDIDATE (one) {
        EACH_CANDIDATE (other) {
            if (one == other || !one->at || one->at != other->at || one->born > other->born)
                continue;
            one->score = one->score > other->score ? one->score : other->score;
            *other = (struct candidate){0};
        }
    }
}

static struct candidate *best_candidate(struct sequence_match *matcher)
{
    struct candidate *best = NULL;
    EACH_CANDIDATE (each) {
        if (each->score >= MATCH_TRUSTED &&
            (!best || each->born < best->born || (each->born == best->born && each->at > best->at)))
            best = each;
    }
    return best;
}

/* At the end of a step all the layers' candidates fail together, and must make room at once. */
static float strength(const struct candidate *candidate)
{
    return candidate->score / (float)(1 + candidate->misses * candidate->misses);
}

/* It takes the place of the weakest candidate, if that one is weaker. */
static struct candidate *propose(struct sequence_match *matcher, uint64_t index, float score)
{
    const struct candidate *best = best_candidate(matcher);
    struct candidate *weakest = matcher->candidates + (best == matcher->candidates);
    EACH_CANDIDATE (each) {
        if (each->at == index)
            return each;
        if (each != best && strength(each) < strength(weakest))
            weakest = each;
    }
    if (strength(weakest) >= score)
        return NULL;
    *weakest = (struct candidate){index, matcher->count, score, 0};
    return weakest;
}

/* Files the newest item under its context, and returns the last that was filed there. */
static uint64_t file(struct sequence_match *matcher, unsigned context)
{
    uint64_t hash = 0;
    for (unsigned i = 0; i < context; i++)
        hash = (hash + item(matcher, matcher->count - i)->signature) * 0x9E3779B97F4A7C15;
    uint64_t *latest = &matcher->latest[(hash >> 32) & (matcher->capacity - 1)];
    uint64_t earlier = *latest;
    *latest = matcher->count;
    item(matcher, matcher->count)->since_same_context =
        is_past(matcher, earlier) ? (uint32_t)(matcher->count - earlier) : 0;
    return earlier;
}

static void append(struct sequence_match *matcher, uint32_t signature, uint64_t label,
                   unsigned context)
{
    *item(matcher, ++matcher->count) = (struct item_seen){label, signature, 0};
    EACH_CANDIDATE (each) {
        if (each->at)
            follow(matcher, each, context);
    }
    merge_duplicates(matcher);
}

bool sequence_match_correct(struct sequence_match *matcher, uint32_t number)
{
    uint64_t index = matcher->count - ((uint32_t)matcher->count - number);
    struct candidate *best = best_candidate(matcher);
    if (!best || !agreement(matcher, index, 1))
        return false;
    best->at = index;
    return true;
}

static struct match best_match(struct sequence_match *matcher)
{
    const struct candidate *best = best_candidate(matcher);
    if (!best)
        return (struct match){0};
    return (struct match){true, agreement(matcher, best->at, 1), item(matcher, best->at)->label};
}

struct match sequence_match_add(struct sequence_match *matcher, uint32_t signature, uint64_t label)
{
    append(matcher, signature | 1, label, matcher->context);
    uint64_t earlier = file(matcher, matcher->context);
    for (int seed = 0; seed < MATCH_SEEDS && is_past(matcher, earlier); seed++) {
        unsigned length = agreement(matcher, earlier, MATCH_MAX_PROOF);
        if (length >= matcher->context)
            propose(matcher, earlier, MATCH_HOPELESS + MATCH_GAIN * (float)length / 2);
        uint32_t gap = item(matcher, earlier)->since_same_context;
        earlier = gap ? earlier - gap : 0;
    }
    return best_match(matcher);
}

struct match sequence_match_add_anchor(struct sequence_match *matcher, uint64_t label)
{
    append(matcher, ANCHOR, label, 1);
    EACH_CANDIDATE (each) {
        if (each->at && item(matcher, each->at)->signature != ANCHOR)
            *each = (struct candidate){0};
    }
    uint64_t earlier = file(matcher, 1);
    struct candidate *anchored =
        agreement(matcher, earlier, 1) ? propose(matcher, earlier, 1) : NULL;
    if (anchored)
        anchored->score = 1;
    return best_match(matcher);
}
