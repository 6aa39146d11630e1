/* A job's threads see nothing of the pauses in which its memory is swapped. */
#include "support/programs/reserves.h"

#include "arch/arch.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <time.h>

enum { WAIT_MILLISECONDS = 500 };

static atomic_int running;

struct task {
    void (*run)(void);
};

static void *run_task(void *task)
{
    ((struct task *)task)->run();
    running--;
    return NULL;
}

/* Each task gets a thread, and this one keeps the process swapping until they are done. */
static void while_swapping(struct task *tasks, int count)
{
    char *range = filled_reserve(LARGE, 0);
    running = count;
    for (int i = 0; i < count; i++)
        pthread_detach(started(run_task, &tasks[i]));
    for (uint64_t pass = 1; running; pass++)
        fill(range, LARGE, pass);
}

#define WHILE_SWAPPING(...)                                                                        \
    struct task tasks[] = {__VA_ARGS__};                                                           \
    while_swapping(tasks, sizeof tasks / sizeof *tasks)

static long milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

#define TIMES_OUT(name, condition)                                                                 \
    static void name(void)                                                                         \
    {                                                                                              \
        long began = milliseconds();                                                               \
        REQUIRE(condition);                                                                        \
        REQUIRE(milliseconds() - began >= WAIT_MILLISECONDS - 1);                                  \
    }

static const struct timespec the_wait = {.tv_nsec = WAIT_MILLISECONDS * 1000000L};

TIMES_OUT(in_sleep, nanosleep(&the_wait, NULL) == 0)
TIMES_OUT(in_poll, poll(NULL, 0, WAIT_MILLISECONDS) == 0)
TIMES_OUT(in_epoll,
          epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, WAIT_MILLISECONDS) == 0)
TIMES_OUT(in_sigtimedwait, sigtimedwait(&(sigset_t){0}, NULL, &the_wait) == -1 && errno == EAGAIN)

static void waits_end_on_time(void)
{
    WHILE_SWAPPING({in_sleep}, {in_poll}, {in_epoll}, {in_sigtimedwait});
}

enum { TRANSFER = 512 * 1024, TRANSFER_STEP = 16 * 1024 };

static int piped[2], sockets[2];
static char sent[TRANSFER];

static void write_at_once(void)
{
    struct iovec halves[] = {{sent, TRANSFER / 2}, {sent + TRANSFER / 2, TRANSFER / 2}};
    REQUIRE(write(piped[1], sent, TRANSFER) == TRANSFER);
    REQUIRE(writev(piped[1], halves, 2) == TRANSFER);
}

static void pass_on_slowly(void)
{
    char step[TRANSFER_STEP];
    for (ssize_t left = 2L * TRANSFER, got; left > 0; left -= got) {
        usleep(5000);
        got = read(piped[0], step, sizeof step);
        REQUIRE(got > 0 && send(sockets[0], step, (size_t)got, 0) == got);
    }
}

static void receive_at_once(void)
{
    static char received[TRANSFER];
    for (int i = 0; i < 2; i++)
        REQUIRE(recv(sockets[1], received, TRANSFER, MSG_WAITALL) == TRANSFER &&
                holds(received, TRANSFER, 7));
}

static void read_a_device(void)
{
    static char noise[TRANSFER];
    int fd = open("/dev/urandom", O_RDONLY);
    for (int i = 0; i < 100; i++)
        REQUIRE(read(fd, noise, TRANSFER) == TRANSFER);
}

static void transfers_stay_whole(void)
{
    fill(sent, TRANSFER, 7);
    REQUIRE(pipe(piped) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0);
    WHILE_SWAPPING({write_at_once}, {pass_on_slowly}, {receive_at_once}, {read_a_device});
}

#define COUNTED (4 * MIB)

/* Every page is written all the time: by this thread, or by the kernel for it. */
static void count_in_each_page(bool by_kernel)
{
    char *range = reserved(COUNTED, READ_WRITE);
    int through[2];
    REQUIRE(pipe(through) == 0);
    long began = milliseconds();
    for (uint64_t count = 0; milliseconds() - began < 1000 || !is_swapped(range); count++) {
        for (size_t at = 0; at < COUNTED; at += PAGE) {
            volatile uint64_t *word = (uint64_t *)(range + at);
            uint64_t next = count + 1;
            REQUIRE(*word == count);
            if (by_kernel)
                REQUIRE(write(through[1], &next, 8) == 8 &&
                        arch_syscall(SYS_read, through[0], (long)word, 8, 0, 0, 0) == 8);
            else
                *word = next;
        }
    }
}

static void count_here(void)
{
    sigset_t all;
    sigfillset(&all);
    arch_syscall(SYS_rt_sigprocmask, SIG_BLOCK, (long)&all, 0, sizeof(uint64_t), 0, 0);
    count_in_each_page(false);
}

static void count_in_the_kernel(void)
{
    count_in_each_page(true);
}

static void no_write_is_lost(void)
{
    WHILE_SWAPPING({count_here}, {count_in_the_kernel});
}

static atomic_int handled;

static void count_signal(int number)
{
    (void)number;
    handled++;
}

static void signal_self(void)
{
    REQUIRE(signal(SIGRTMIN, count_signal) != SIG_ERR);
    long began = milliseconds();
    for (int raised = 1; milliseconds() - began < WAIT_MILLISECONDS; raised++)
        REQUIRE(raise(SIGRTMIN) == 0 && handled == raised);
}

static void *do_nothing(void *unused)
{
    return unused;
}

static void start_threads(void)
{
    for (long began = milliseconds(); milliseconds() - began < WAIT_MILLISECONDS;)
        pthread_join(started(do_nothing, NULL), NULL);
}

static void signals_and_new_threads(void)
{
    WHILE_SWAPPING({signal_self}, {start_threads});
}

static void run_true(void)
{
    usleep((useconds_t)random_below(&(uint64_t){(uint64_t)getpid()}, 100000));
    execl("/bin/true", "true", NULL);
    REQUIRE(false);
}

static void exit_soon(void)
{
    usleep((useconds_t)random_below(&(uint64_t){(uint64_t)getpid()}, 100000));
    _exit(0);
}

static void a_parent_sees_only_the_end(void)
{
    for (int i = 0; i < 4; i++) {
        int status = -1;
        pid_t child = fork();
        if (child == 0) {
            WHILE_SWAPPING({i % 2 ? run_true : exit_soon});
        }
        REQUIRE(waitpid(child, &status, WUNTRACED | WCONTINUED) == child && status == 0);
    }
}

static void *swap_alone(void *unused)
{
    REQUIRE(holds(filled_reserve(LARGE, 1), LARGE, 1));
    return unused;
}

static void the_first_thread_has_ended(void)
{
    started(swap_alone, NULL);
    pthread_exit(NULL);
}

MAIN(CASE(waits_end_on_time), CASE(transfers_stay_whole), CASE(no_write_is_lost),
     CASE(signals_and_new_threads), CASE(a_parent_sees_only_the_end),
     CASE(the_first_thread_has_ended))
