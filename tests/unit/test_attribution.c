/* The journal between threads, and the phases that are judged from allocations. */
#include "support/unit.h"

#include "job/event_ring.h"
#include "runtime/attribution/phases.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { WRITERS = 3, EVENTS_EACH = 60000, NAMES = 300 };

static struct journal *journal;
static atomic_int writers_done;
static uint16_t numbers[WRITERS][NAMES];

static int new_journal(__attribute__((unused)) void **state)
{
    sys_unmap(journal, sizeof *journal);
    journal = sys_table(sizeof *journal);
    return !journal;
}

static void *write_events(void *argument)
{
    int writer = (int)(intptr_t)argument;
    for (uint64_t i = 0; i < NAMES; i++) {
        struct origin_facts facts = {.position = i};
        (void)snprintf(facts.texts[ORIGIN_FILE], LONGEST_ORIGIN_TEXT, "%d.py", (int)i);
        numbers[writer][i] = journal_name_origin(journal, &facts);
    }
    for (uint64_t i = 1; i <= EVENTS_EACH; i++)
        journal_post(journal, (struct journal_event){.pid = writer,
                                                     .type = i % 2 ? JOURNAL_PAGED : JOURNAL_FREED,
                                                     .address = i,
                                                     .value = random_mix(i)});
    writers_done++;
    return NULL;
}

TEST(each_event_comes_whole_and_in_order_or_is_counted)
{
    pthread_t threads[WRITERS];
    uint64_t last[WRITERS] = {0};
    uint64_t taken = 0;
    for (intptr_t i = 0; i < WRITERS; i++)
        pthread_create(&threads[i], NULL, write_events, (void *)i);
    while (writers_done < WRITERS || journal->taken < journal->claimed) {
        struct journal_event event;
        if (!journal_take(journal, &event))
            continue;
        assert_true(event.address > last[event.pid] && event.value == random_mix(event.address));
        last[event.pid] = event.address;
        taken++;
    }
    for (size_t i = 0; i < WRITERS; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(taken + journal->dropped_allocations + journal->dropped_others,
                     WRITERS * EVENTS_EACH);

    for (size_t i = 0; i < NAMES; i++) {
        struct origin_facts facts;
        journal_read_origin(journal, numbers[0][i], &facts);
        assert_true(facts.position == i && strtoul(facts.texts[ORIGIN_FILE], NULL, 10) == i);
        assert_true(numbers[1][i] == numbers[0][i] && numbers[2][i] == numbers[0][i]);
    }
}

TEST(frees_still_find_room_when_allocations_do_not)
{
    for (size_t i = 0; i < JOURNAL_SLOTS; i++)
        journal_post(journal, (struct journal_event){.type = JOURNAL_PAGED});
    for (size_t i = 0; i < JOURNAL_SLOTS / 2; i++)
        journal_post(journal, (struct journal_event){.type = JOURNAL_FREED});
    assert_int_equal(journal->dropped_allocations, JOURNAL_SLOTS / 2);
    assert_int_equal(journal->dropped_others, 0);
}

TEST(a_full_table_of_origins_gives_unknown)
{
    struct origin_facts facts = {0};
    uint16_t first = journal_name_origin(journal, &facts);
    for (facts.position = 1; facts.position < 2 * MAX_ORIGINS; facts.position++)
        journal_name_origin(journal, &facts);
    assert_int_equal(journal_name_origin(journal, &facts), ORIGIN_UNKNOWN);
    facts.position = 0;
    assert_true(first != ORIGIN_UNKNOWN && journal_name_origin(journal, &facts) == first);
}

enum { STUDENT = 1, TEACHER, EVALUATION };

static enum phase call(struct phases *phases, uint64_t entry, bool with_grad)
{
    phases_see(phases, DOING_MODULE_CALL, entry, with_grad);
    return phases->now;
}

static void finish_step(struct phases *phases)
{
    phases_see(phases, DOING_BACKWARD, 0, false);
    assert_int_equal(phases->now, PHASE_BACKWARD);
    phases_end_step(phases);
}

TEST(a_pass_that_never_leads_to_backward_is_validation)
{
    struct phases phases = {0};
    for (int epoch = 0; epoch < 4; epoch++) {
        for (int step = 0; step < 2; step++) {
            assert_int_equal(call(&phases, STUDENT, true), PHASE_FORWARD);
            finish_step(&phases);
        }
        assert_int_equal(call(&phases, EVALUATION, epoch % 2), PHASE_VALIDATION);
    }
}

TEST(a_teacher_that_runs_in_every_step_is_training)
{
    struct phases phases = {0};
    enum phase teachers = PHASE_OTHER;
    for (int step = 0; step < 4; step++) {
        teachers = call(&phases, TEACHER, false);
        assert_int_equal(call(&phases, STUDENT, true), PHASE_FORWARD);
        finish_step(&phases);
    }
    assert_int_equal(teachers, PHASE_FORWARD);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(each_event_comes_whole_and_in_order_or_is_counted, new_journal),
        cmocka_unit_test_setup(frees_still_find_room_when_allocations_do_not, new_journal),
        cmocka_unit_test_setup(a_full_table_of_origins_gives_unknown, new_journal),
        cmocka_unit_test(a_pass_that_never_leads_to_backward_is_validation),
        cmocka_unit_test(a_teacher_that_runs_in_every_step_is_training),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
