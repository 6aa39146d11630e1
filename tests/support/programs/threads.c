/* Threads that work on the same memory while it is being evicted. */
#include "support/programs/program.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { THREADS = 8, ROUNDS = 4, WORDS = LARGE / 8, WORDS_A_PAGE = 512 };

static uint64_t *words;

/* Each thread owns one word of every page, so a single lost store shows. */
static void *count_up(void *argument)
{
    size_t thread = (uintptr_t)argument;
    for (uint64_t round = 0; round < ROUNDS; round++) {
        for (size_t page = 0; page < WORDS / WORDS_A_PAGE; page++) {
            size_t start = page + thread / 2 * 5000; /* in pairs, so that they also collide */
            uint64_t *word = &words[start % (WORDS / WORDS_A_PAGE) * WORDS_A_PAGE + thread];
            REQUIRE(*word == word_of(1, (size_t)(word - words)) + round);
            ++*word;
        }
    }
    return NULL;
}

static void many_threads_write_during_eviction(void)
{
    pthread_t threads[THREADS];
    words = (uint64_t *)filled(LARGE, 1);
    for (uintptr_t i = 0; i < THREADS; i++)
        REQUIRE(pthread_create(&threads[i], NULL, count_up, (void *)i) == 0);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (size_t i = 0; i < WORDS; i++)
        REQUIRE(words[i] == word_of(1, i) + (i % WORDS_A_PAGE < THREADS ? ROUNDS : 0));
}

static _Atomic bool stop;

static void *increment_until_stopped(void *total)
{
    for (; !stop; ++*(uint64_t *)total)
        ++*(volatile uint64_t *)words;
    return NULL;
}

static void a_hot_word_loses_no_store(void)
{
    pthread_t thread;
    uint64_t total = 0;
    words = calloc(16, MIB);
    REQUIRE(pthread_create(&thread, NULL, increment_until_stopped, &total) == 0);
    for (int round = 0; round < 8; round++)
        spill();
    stop = true;
    pthread_join(thread, NULL);
    REQUIRE(total > 0 && words[0] == total);
}

static struct waiting {
    pthread_mutex_t mutex;
    char gap[8 * MIB];
    pthread_cond_t condition;
    char second_gap[8 * MIB];
    sem_t semaphore;
    bool ready;
} * shared;

static void *wait_for_both(void *unused)
{
    pthread_mutex_lock(&shared->mutex);
    while (!shared->ready)
        pthread_cond_wait(&shared->condition, &shared->mutex);
    pthread_mutex_unlock(&shared->mutex);
    while (sem_wait(&shared->semaphore) != 0)
        REQUIRE(errno == EINTR);
    return unused;
}

static void do_nothing(int number)
{
    (void)number;
}

/* The kernel restarts the wait after the handler, and reads the futex word again. */
static void futex_waits_are_restarted(void)
{
    pthread_t thread;
    shared = calloc(1, sizeof *shared);
    REQUIRE(shared && sem_init(&shared->semaphore, 0, 0) == 0);
    REQUIRE(signal(SIGUSR1, do_nothing) != SIG_ERR);
    REQUIRE(pthread_create(&thread, NULL, wait_for_both, NULL) == 0);
    spill();
    pthread_kill(thread, SIGUSR1);
    spill();
    pthread_mutex_lock(&shared->mutex);
    shared->ready = true;
    pthread_cond_signal(&shared->condition);
    pthread_mutex_unlock(&shared->mutex);
    spill();
    pthread_kill(thread, SIGUSR1);
    spill();
    sem_post(&shared->semaphore);
    pthread_join(thread, NULL);
}

static void spill_with_data_on_the_stack(void)
{
    uint64_t local[KIB];
    fill(local, sizeof local, 1);
    spill();
    REQUIRE(holds(local, sizeof local, 1));
}

static void *run_on_stack(void *unused)
{
    spill_with_data_on_the_stack();
    return unused;
}

static void stacks_come_from_malloc(void)
{
    pthread_t thread;
    pthread_attr_t attributes;
    char *stack = filled(4 * MIB, 1);
    pthread_attr_init(&attributes);
    REQUIRE(pthread_attr_setstack(&attributes, stack, 4 * MIB) == 0);
    REQUIRE(pthread_create(&thread, &attributes, run_on_stack, NULL) == 0);
    pthread_join(thread, NULL);
    free(stack);

    static ucontext_t caller;
    static ucontext_t coroutine;
    REQUIRE(getcontext(&coroutine) == 0);
    coroutine.uc_stack = (stack_t){.ss_sp = filled(9 * MIB, 1), .ss_size = 9 * MIB};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, spill_with_data_on_the_stack, 0);
    REQUIRE(swapcontext(&caller, &coroutine) == 0);
}

enum { MAPPING_BYTES = 2 << 20 };

/* A move that left a hole for an instant would let one of these land inside a block. */
static void *map_continually(void *unused)
{
    while (!stop) {
        char *mapping =
            mmap(words, MAPPING_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        REQUIRE(mapping != MAP_FAILED && mapping != (char *)words);
        fill(mapping, 4096, 7);
        REQUIRE(holds(mapping, 4096, 7) && munmap(mapping, MAPPING_BYTES) == 0);
    }
    return unused;
}

static void mmap_finds_no_holes(void)
{
    pthread_t thread;
    words = (uint64_t *)filled(LARGE, 1);
    REQUIRE(pthread_create(&thread, NULL, map_continually, NULL) == 0);
    for (int round = 0; round < 4; round++)
        REQUIRE(holds(words, LARGE, 1));
    stop = true;
    pthread_join(thread, NULL);
}

MAIN(CASE(many_threads_write_during_eviction), CASE(a_hot_word_loses_no_store),
     CASE(futex_waits_are_restarted), CASE(stacks_come_from_malloc), CASE(mmap_finds_no_holes))
