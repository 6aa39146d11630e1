/* The job's own use of signals, while most memory is spilled. */
#include "support/programs/program.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>

static char *block;
static sigjmp_buf escape;
static volatile sig_atomic_t calls;
static void *volatile fault_address;

static void crash(void)
{
    *(volatile char *)mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
}

static void note_and_escape(int number, siginfo_t *info, void *context)
{
    (void)number, (void)context;
    fault_address = info->si_addr;
    calls += holds(block, LARGE, 1); /* as faulthandler reads the heap */
    siglongjmp(escape, 1);
}

static void expect_own_handler(bool installed_first)
{
    struct sigaction action = {.sa_sigaction = note_and_escape, .sa_flags = SA_SIGINFO};
    struct sigaction found;
    if (!installed_first)
        block = filled(LARGE, 1);
    REQUIRE(sigaction(SIGSEGV, &action, &found) == 0 && found.sa_handler == SIG_DFL);
    if (installed_first)
        block = filled(LARGE, 1);
    REQUIRE(sigaction(SIGSEGV, NULL, &found) == 0 && found.sa_sigaction == note_and_escape);
    REQUIRE(holds(block, LARGE, 1) && calls == 0);
    for (volatile int round = 1; round <= 2; round++) {
        if (!sigsetjmp(escape, 1))
            crash();
        REQUIRE(calls == round && fault_address);
    }
}

static void a_handler_installed_first(void)
{
    expect_own_handler(true);
}

static void a_handler_installed_later(void)
{
    expect_own_handler(false);
}

static void crash_again(int number)
{
    (void)number;
    crash(); // NOLINT(bugprone-signal-handler,cert-sig30-c)
}

static void reraise(int number)
{
    (void)signal(number, SIG_DFL);
    (void)raise(number);
}

static void crashes_still_kill(void)
{
    static void (*const handlers[])(int) = {SIG_DFL, SIG_IGN, crash_again, reraise};
    block = filled(LARGE, 1);
    for (size_t i = 0; i <= sizeof handlers / sizeof *handlers; i++) {
        pid_t child = fork();
        if (child == 0) {
            if (i == 0) {
                (void)raise(SIGSEGV);
            } else {
                (void)signal(SIGSEGV, handlers[i - 1]);
                crash();
            }
            _exit(0);
        }
        REQUIRE(WTERMSIG(status_of(child)) == SIGSEGV);
    }
}

static int recurse(volatile char *outer) // NOLINT(misc-no-recursion)
{
    volatile char frame[4096] = {outer[0]};
    return calls ? 0 : recurse(frame) + frame[1];
}

static void a_stack_overflow_reaches_the_alternate_stack(void)
{
    stack_t stack = {.ss_sp = malloc(2 * MIB), .ss_size = 2 * MIB};
    struct sigaction action = {.sa_sigaction = note_and_escape,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK};
    REQUIRE(sigaltstack(&stack, NULL) == 0 && sigaction(SIGSEGV, &action, NULL) == 0);
    block = filled(LARGE, 1);
    if (!sigsetjmp(escape, 1))
        recurse(block);
    REQUIRE(calls == 1);
}

static void *verify_with_signals_blocked(void *unused)
{
    sigset_t mask;
    REQUIRE(pthread_sigmask(SIG_BLOCK, NULL, &mask) == 0 && sigismember(&mask, SIGSEGV));
    REQUIRE(holds(block, LARGE, 1));
    return unused;
}

static void threads_block_every_signal(void)
{
    sigset_t all;
    pthread_t thread;
    sigfillset(&all);
    REQUIRE(sigprocmask(SIG_SETMASK, &all, NULL) == 0);
    block = filled(LARGE, 1);
    REQUIRE(pthread_create(&thread, NULL, verify_with_signals_blocked, NULL) == 0);
    pthread_join(thread, NULL);
}

static void peek(int number)
{
    (void)number;
    size_t index = random_mix((uint64_t)calls++) % (LARGE / 8);
    if (((uint64_t *)block)[index] != word_of(1, index))
        _exit(1);
}

static void a_timer_handler_touches_spilled_memory(void)
{
    struct sigaction action = {.sa_handler = peek, .sa_flags = SA_RESTART};
    sigfillset(&action.sa_mask);
    block = filled(LARGE, 1);
    REQUIRE(sigaction(SIGALRM, &action, NULL) == 0);
    REQUIRE(setitimer(ITIMER_REAL, &(struct itimerval){{0, 10000}, {0, 1}}, NULL) == 0);
    while (calls < 50)
        spill();
}

MAIN(CASE(a_handler_installed_first), CASE(a_handler_installed_later), CASE(crashes_still_kill),
     CASE(a_stack_overflow_reaches_the_alternate_stack), CASE(threads_block_every_signal),
     CASE(a_timer_handler_touches_spilled_memory))
