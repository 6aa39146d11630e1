#include "job/peer_holds.h"

#include "base/procfs.h"
#include "job/job.h"

enum { VACANT, CLAIMED, ASKED, TAKEN, HELD, DONE };

#define PATIENCE (20 * MILLISECOND)

static struct peer_desk unlisted;
static struct peer_desk *own = &unlisted;
static struct span held[PEER_SLOTS];
static unsigned bell_heard;

static void ring(struct peer_desk *desk)
{
    desk->bell++;
    if (desk->is_serving)
        sys_wake_shared(&desk->bell);
}

static bool step(struct peer_slot *slot, unsigned from, unsigned to)
{
    return atomic_compare_exchange_strong(&slot->state, &from, to);
}

struct peer_desk *peer_desk_of(struct job *owners, int pid)
{
    int index = owners ? budget_account_index(&owners->ledger, pid) : -1;
    return index >= 0 ? &owners->desks[index] : NULL;
}

static void give_up(struct peer_slot *slot)
{
    slot->asker = 0;
    if (!step(slot, ASKED, VACANT))
        slot->state = DONE;
}

static void give_up_if_abandoned(struct peer_slot *slot)
{
    int asker = slot->asker;
    if (asker && job_process_has_gone(asker) &&
        atomic_compare_exchange_strong(&slot->asker, &asker, 0))
        give_up(slot);
}

/* A pause looks like a debugger's stop, but it ends. */
static bool will_answer(const struct peer_desk *desk, int pid)
{
    bool was_paused = desk->is_paused;
    return procfs_is_running(pid) ||
           ((was_paused || desk->is_paused) && !procfs_thread_has_ended(pid));
}

/* NULL if the owner will free none. */
static struct peer_slot *claim(struct peer_desk *desk, int pid)
{
    do {
        for (struct peer_slot *slot = desk->slots; slot < desk->slots + PEER_SLOTS; slot++) {
            if (step(slot, VACANT, CLAIMED) || (!desk->is_serving && step(slot, DONE, CLAIMED)))
                return slot;
            give_up_if_abandoned(slot);
        }
        sys_sleep(MILLISECOND / 20);
    } while (will_answer(desk, pid));
    return NULL;
}

struct peer_slot *peer_ask(struct peer_desk *desk, int pid, struct span range, bool for_writing)
{
    struct peer_slot *slot =
        (uintptr_t)range.start - desk->start < desk->bytes ? claim(desk, pid) : NULL;
    if (!slot)
        return NULL;
    slot->range = range;
    slot->for_writing = for_writing;
    slot->asker = budget_own_pid();
    slot->state = ASKED;
    ring(desk);
    /* A debugger may have stopped the owner, which then neither answers nor moves anything. */
    for (uint64_t began = sys_now();;) {
        unsigned state = slot->state;
        if (state == HELD || !desk->is_serving ||
            (sys_now() - began > PATIENCE && !will_answer(desk, pid)))
            return slot;
        sys_wait_shared(&slot->state, state, PATIENCE);
    }
}

void peer_release(struct peer_desk *desk, struct peer_slot *slot)
{
    if (!slot)
        return;
    give_up(slot);
    ring(desk);
}

void peer_begin_write(struct peer_desk *desk, int pid)
{
    while (desk) {
        desk->writers++;
        if (!desk->is_paused || job_process_has_gone(pid))
            return;
        desk->writers--;
        sys_sleep(MILLISECOND / 5);
    }
}

void peer_end_write(struct peer_desk *desk)
{
    if (desk)
        desk->writers--;
}

bool peer_desk_hide(uint64_t deadline)
{
    own->is_paused = true;
    while (own->writers && sys_now() < deadline)
        sys_sleep(MILLISECOND / 5);
    return !own->writers;
}

void peer_desk_show(void)
{
    own->is_paused = false;
}

void peer_desk_open(struct span addresses)
{
    int index = budget_own_index();
    own = index < 0 ? &unlisted : &job->desks[index];
    for (size_t i = 0; i < PEER_SLOTS; i++)
        held[i].bytes = 0;
    own->is_serving = own->is_paused = false;
    own->start = (uintptr_t)addresses.start;
    own->bytes = addresses.bytes;
}

void peer_desk_serve(const struct peer_actions *actions)
{
    own->is_serving = true;
    bell_heard = own->bell;
    for (size_t i = 0; i < PEER_SLOTS; i++) {
        struct peer_slot *slot = &own->slots[i];
        if (step(slot, ASKED, TAKEN)) {
            held[i] = slot->range;
            actions->hold(held[i].start, held[i].bytes, slot->for_writing);
            if (step(slot, TAKEN, HELD))
                sys_wake_shared(&slot->state);
        } else if (slot->state == HELD) {
            give_up_if_abandoned(slot);
        }
        if (slot->state == DONE) {
            actions->unhold(held[i].start, held[i].bytes);
            held[i].bytes = 0;
            slot->state = VACANT;
        }
    }
}

void peer_desk_sleep(uint64_t nanoseconds)
{
    sys_wait_shared(&own->bell, bell_heard, nanoseconds);
}
