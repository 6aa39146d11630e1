#include "runtime/offload/offloader.h"

#include "base/sys.h"
#include "job/notices.h"
#include "runtime/attribution/attribution.h"
#include "runtime/offload/offload_policy.h"
#include "runtime/offload/staging.h"
#include "runtime/offload/use_order.h"

#include <errno.h>
#include <stdlib.h>

enum {
    MOST_ROUNDS_TO_SKIP = 32,
    STEPS_BETWEEN_TRIMS = 32,
    WINDOWS_TO_EXPECT = 4, /* how far ahead of the fetching the disk is read */
};

enum item_state { HERE, LEAVING, AWAY, ARRIVING };

struct item {
    struct entry entry; /* first, so that one converts to the other */
    struct item *next_leaving;
    enum item_state state;
    uint64_t address, bytes; /* the first once it has been sent */
    uint64_t burst;
    stream_t stream; /* on which it was saved */
    mark_t done;     /* of the copy that makes it LEAVING or ARRIVING */
    struct copy copy;
    uint64_t offer_at; /* the round in which it may next be offered */
    unsigned declines;
    bool expected;
    bool in_graph; /* which has kept its address */
};

struct lane {
    struct mover *mover;
    struct tiers tiers;
    struct plan plan;
    struct agenda agenda;
    struct item *leaving; /* a queue, in the order of the outward stream */
    uint64_t arriving_bytes;
    uint64_t round, steps;
    uint64_t burst, kept_burst; /* the numbers of the latest, and of one that stays or 0 */
    bool retrying, stuck, may_flush;
    struct item *send_cursor, *fetch_cursor;
    struct item *wanted; /* by backward, now */
    struct lane_figures figures;
};

static struct item *item_of(struct entry *entry)
{
    return (struct item *)entry;
}

/* Sorting is of no use to a step that fits. */
static void start_from_the_last(struct lane *lane)
{
    if (lane->plan.away || plan_wants_more(&lane->plan, true))
        agenda_sort(&lane->agenda, (struct entry *)lane->wanted);
    lane->send_cursor = item_of(lane->agenda.last);
}

struct lane *lane_open(struct mover *mover)
{
    struct lane *lane = mover ? calloc(1, sizeof *lane) : NULL;
    if (lane) {
        lane->mover = mover;
        lane->plan.sees_bursts = mover->counts_tensors;
        tiers_init(&lane->tiers, mover);
        agenda_init(&lane->agenda);
    }
    return lane;
}

/* What the journal knows the item by while it is away. */
static uint64_t token_of(const struct item *item)
{
    return (uintptr_t)item | 1;
}

static void start_round(struct lane *lane, bool retry)
{
    lane->round++;
    lane->retrying = retry;
    lane->may_flush = true;
    lane->fetch_cursor = lane->wanted = NULL;
    start_from_the_last(lane);
}

void lane_observe(struct lane *lane, struct usage usage, bool retry)
{
    uint64_t limit = lane->mover->does->measure(lane->mover, &usage);
    if (!lane->agenda.first) /* a peak with nothing saved is not one that offloading can lower */
        usage.highest = 0;
    plan_observe(&lane->plan, usage, limit);
    start_round(lane, retry);
}

bool lane_assume(struct lane *lane, uint64_t bytes)
{
    if (!lane->agenda.first || !plan_assume(&lane->plan, bytes))
        return false;
    start_round(lane, false);
    return true;
}

struct item *lane_save(struct lane *lane, uint64_t bytes, stream_t stream)
{
    struct item *item = NULL;
    if (lane->mover->does->is_capturing(lane->mover, stream) || !(item = malloc(sizeof *item)))
        return NULL;
    bool alone = !lane->agenda.first;
    if (plan_save(&lane->plan, bytes, alone)) {
        lane->stuck = false;
        if (++lane->steps % STEPS_BETWEEN_TRIMS == 0)
            tiers_trim(&lane->tiers);
    }
    lane->burst += lane->plan.burst == bytes;
    if (plan_keeps_burst(&lane->plan))
        lane->kept_burst = lane->burst;
    else if (lane->kept_burst == lane->burst)
        lane->kept_burst = 0;
    /* The operation that saves it is still holding it. */
    *item = (struct item){
        .bytes = bytes, .burst = lane->burst, .stream = stream, .offer_at = lane->round + 1};
    agenda_add(&lane->agenda, &item->entry, bytes, alone);
    return item;
}

/* Later work in `stream` waits for all that is in `other` now. */
static bool follow(struct mover *mover, stream_t stream, stream_t other)
{
    mark_t now = NULL;
    bool ordered =
        mover->does->mark(mover, other, &now) && mover->does->hold_back(mover, stream, now);
    mover->does->unmark(mover, now);
    return ordered;
}

static void clear_mark(struct lane *lane, struct item *item)
{
    lane->mover->does->unmark(lane->mover, item->done);
    item->done = NULL;
}

int lane_send(struct lane *lane, struct item *item, uint64_t address, uint64_t bytes,
              stream_t stream)
{
    struct mover *mover = lane->mover;
    CHECK(item->state == HERE);
    if (mover->does->is_capturing(mover, item->stream))
        return -EBUSY;
    if (mover->does->is_offloaded(mover, address, bytes))
        return -EALREADY;
    int error = -ENODEV;
    /* An operation writes some tensors after saving them, and the job may on its current stream. */
    if (follow(mover, mover->outward, item->stream) &&
        (stream == item->stream || follow(mover, mover->outward, stream)))
        error = tiers_put(&lane->tiers, &item->copy, address, bytes);
    if (!error && !mover->does->mark(mover, mover->outward, &item->done))
        error = -ENODEV;
    if (error) {
        tiers_discard(&lane->tiers, &item->copy);
        lane->stuck = true;
        record_notice(NOTICE_OFFLOAD_FAILED, (uint64_t)-error);
        return error;
    }

    struct item **link = &lane->leaving;
    while (*link)
        link = &(*link)->next_leaving;
    *link = item;
    *item = (struct item){item->entry,       .state = LEAVING,       .address = address,
                          .bytes = bytes,    .stream = item->stream, .done = item->done,
                          .copy = item->copy};
    lane->plan.leaving += bytes;
    lane->figures.sent += bytes;
    record_add(TOTAL_OFFLOADED, bytes);
    record_notice(NOTICE_OFFLOADING, lane->plan.limit);
    return 0;
}

/* Waits for the outward copy, after which the item is HERE with a copy. False if that failed. */
static bool finish_leaving(struct lane *lane, struct item *item)
{
    bool copied = lane->mover->does->wait(lane->mover, item->done);
    clear_mark(lane, item);
    struct item **link = &lane->leaving;
    while (*link != item)
        link = &(*link)->next_leaving;
    *link = item->next_leaving;
    lane->plan.leaving -= item->bytes;
    item->state = HERE;
    return copied;
}

static struct item *next_to_drop(struct lane *lane)
{
    struct item *item = lane->leaving;
    if (!finish_leaving(lane, item)) {
        tiers_discard(&lane->tiers, &item->copy);
        lane->stuck = true;
        return NULL;
    }
    item->state = AWAY;
    note(JOURNAL_MOVED, PLACE_RAM, item->address, token_of(item));
    lane->plan.used = minus(lane->plan.used, item->bytes);
    lane->plan.away += item->bytes;
    lane->figures.most_away = max_u64(lane->figures.most_away, lane->plan.away);
    record_peak(PEAK_OFFLOADED, lane->plan.away);
    return item;
}

static struct item *next_to_send(struct lane *lane)
{
    while (lane->send_cursor && !lane->stuck) {
        struct item *item = lane->send_cursor;
        lane->send_cursor = item_of(item->entry.sooner);
        if (item->state != HERE || item == lane->wanted || item->in_graph ||
            (item->burst && item->burst == lane->kept_burst) ||
            (item->offer_at > lane->round && !lane->retrying))
            continue;
        /* If it is sent, this is reset. What is held for long is asked about ever more rarely. */
        item->offer_at =
            lane->round + min_u64((uint64_t)1 << item->declines / 2, MOST_ROUNDS_TO_SKIP);
        item->declines += item->declines < 16;
        return item;
    }
    plan_ran_out(&lane->plan);
    return NULL;
}

static void expect_from(struct lane *lane, struct item *item)
{
    uint64_t reach = WINDOWS_TO_EXPECT * plan_window(&lane->plan);
    for (; item && reach > 0; item = item_of(item->entry.later)) {
        if (item->state != AWAY)
            continue;
        if (!item->expected)
            tiers_expect(&lane->tiers, &item->copy);
        item->expected = true;
        reach = minus(reach, item->bytes);
    }
}

static struct item *next_to_fetch(struct lane *lane)
{
    struct item *item = lane->fetch_cursor;
    while (item && item->state != AWAY)
        item = item_of(item->entry.later);
    lane->fetch_cursor = NULL;
    if (!item)
        return NULL;
    if (lane->arriving_bytes > plan_window(&lane->plan) ||
        !plan_has_room_for(&lane->plan, item->bytes)) {
        expect_from(lane, item);
        return NULL;
    }
    lane->fetch_cursor = item_of(item->entry.later);
    return item;
}

static bool has_left(struct lane *lane)
{
    return lane->leaving && lane->mover->does->has_passed(lane->mover, lane->leaving->done);
}

static enum order next_move(struct lane *lane, stream_t stream, struct item **item)
{
    struct plan *plan = &lane->plan;
    bool wants_more = plan_wants_more(plan, !lane->agenda.better_to_come);
    bool busy = lane->leaving || lane->fetch_cursor || wants_more;
    if (!busy || lane->mover->does->is_capturing(lane->mover, stream))
        return ORDER_NONE;
    if (has_left(lane) && (*item = next_to_drop(lane)))
        return ORDER_DROP;
    if (plan->leaving <= plan_window(plan) && wants_more && (*item = next_to_send(lane)))
        return ORDER_SEND;
    if (lane->leaving && plan_must_wait(plan) && (*item = next_to_drop(lane)))
        return ORDER_DROP;
    /* What backward is waiting for goes first. */
    if (lane->wanted && lane->wanted->state == AWAY && lane->fetch_cursor == lane->wanted) {
        plan->used = minus(plan->used, lane->wanted->bytes);
        lane->fetch_cursor = item_of(lane->wanted->entry.later);
        *item = lane->wanted;
        return ORDER_FETCH;
    }
    return (*item = next_to_fetch(lane)) ? ORDER_FETCH : ORDER_NONE;
}

enum order lane_next(struct lane *lane, stream_t stream, struct item **item)
{
    enum order order = next_move(lane, stream, item);
    if (order || !lane->may_flush)
        return order;
    lane->may_flush = false;
    return lane->mover->does->wants_flush(lane->mover) ? ORDER_FLUSH : ORDER_NONE;
}

static void stay(struct lane *lane, struct item *item)
{
    if (item->state == LEAVING) {
        finish_leaving(lane, item);
        tiers_discard(&lane->tiers, &item->copy);
    }
}

void lane_approach(struct lane *lane, struct item *item)
{
    stay(lane, item);
    lane->plan.using_saved = true;
    lane->wanted = lane->fetch_cursor = item;
    agenda_note_use(&lane->agenda, &item->entry);
    start_from_the_last(lane);
    if (item->state == AWAY)
        lane->plan.used += item->bytes;
}

int lane_fetch(struct lane *lane, struct item *item, uint64_t address)
{
    struct mover *mover = lane->mover;
    CHECK(item->state == AWAY);
    int error = -ENODEV;
    if (mover->does->is_capturing(mover, item->stream))
        return -EBUSY;
    if (follow(mover, mover->inward, item->stream))
        error = tiers_get(&lane->tiers, &item->copy, address);
    if (!mover->does->mark(mover, mover->inward, &item->done) && !error)
        error = -ENODEV;
    item->state = ARRIVING;
    lane->arriving_bytes += item->bytes;
    if (error) {
        /* Some copies may have been queued, and the framework is about to free their target. */
        lane_use(lane, item, item->stream);
        item->state = AWAY;
        return error;
    }
    tiers_discard(&lane->tiers, &item->copy);
    note(JOURNAL_MOVED, PLACE_RAM, token_of(item), address);
    lane->plan.away -= item->bytes;
    lane->plan.used += item->bytes;
    lane->figures.fetched += item->bytes;
    return 0;
}

int lane_use(struct lane *lane, struct item *item, stream_t stream)
{
    struct mover *mover = lane->mover;
    CHECK(item->state != AWAY);
    stay(lane, item);
    item->in_graph |= mover->does->is_capturing(mover, stream);
    if (item->state != ARRIVING)
        return 0;
    /* Its own stream too: that is where its memory will be reused, and where others look for it. */
    bool ordered = mover->does->hold_back(mover, item->stream, item->done) &&
                   (stream == item->stream || mover->does->hold_back(mover, stream, item->done));
    clear_mark(lane, item);
    item->state = HERE;
    lane->arriving_bytes -= item->bytes;
    return ordered ? 0 : -ENODEV;
}

void lane_forget(struct lane *lane, struct item *item)
{
    if (item->state == AWAY) {
        lane->plan.away -= item->bytes;
        note(JOURNAL_FREED, PLACE_RAM, token_of(item), 0);
    } else {
        lane_use(lane, item, item->stream);
    }
    tiers_discard(&lane->tiers, &item->copy);
    if (lane->send_cursor == item)
        lane->send_cursor = item_of(item->entry.sooner);
    if (lane->fetch_cursor == item)
        lane->fetch_cursor = item_of(item->entry.later);
    if (lane->wanted == item)
        lane->wanted = NULL;
    agenda_remove(&lane->agenda, &item->entry);
    free(item);
}

uint64_t lane_take_shortfall(struct lane *lane)
{
    return plan_take_shortfall(&lane->plan);
}

stream_t lane_private_stream(const struct lane *lane)
{
    return lane->mover->outward;
}

struct lane_figures lane_figures(struct lane *lane)
{
    lane->figures.staging = tiers_staging_bytes(&lane->tiers);
    return lane->figures;
}
