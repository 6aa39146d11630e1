#include "tools/doctor/child.h"

#include "base/sys.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* For tests, which cannot wait for the real deadlines. */
#define PATIENCE_VARIABLE "_OVERSPILL_PATIENCE"

enum { OUTPUT, FACTS, PIPE_COUNT };
enum { TICK_MILLISECONDS = 5 };

static volatile sig_atomic_t running;

/* The child has a group of its own, which the terminal's signals do not reach. */
static void end_with_child(int number)
{
    if (running)
        kill(-running, SIGKILL);
    (void)signal(number, SIG_DFL);
    (void)raise(number);
}

static void watch_signals(void)
{
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    struct sigaction action = {.sa_handler = end_with_child};
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        struct sigaction before;
        if (sigaction(endings[i], NULL, &before) == 0 && before.sa_handler == SIG_DFL)
            sigaction(endings[i], &action, NULL);
    }
    (void)signal(SIGCHLD, SIG_DFL); /* ignoring it, which is inherited, loses exit statuses */
}

static void become_child(int pipes[PIPE_COUNT][2])
{
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    /* Out of the way first: the pipes may have the very numbers that they are to take. */
    int output = fcntl(pipes[OUTPUT][1], F_DUPFD_CLOEXEC, FACT_DESCRIPTOR + 1);
    int facts = fcntl(pipes[FACTS][1], F_DUPFD_CLOEXEC, FACT_DESCRIPTOR + 1);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    dup2(facts, FACT_DESCRIPTOR);
    close(STDIN_FILENO);
    (void)open("/dev/null", O_RDONLY);
}

static void keep(struct child *child, int source, const char *bytes, size_t count)
{
    if (source == FACTS) {
        count = min_u64(count, sizeof child->facts - 1 - child->fact_bytes);
        memcpy(child->facts + child->fact_bytes, bytes, count);
        child->fact_bytes += count;
        return;
    }
    size_t length = strlen(child->output);
    size_t dropped = sub_sat(length + count, sizeof child->output - 1);
    memmove(child->output, child->output + dropped, length - dropped);
    char *end = child->output + length - dropped;
    for (size_t i = 0; i < count; i++)
        *end++ = (char)(bytes[i] ? bytes[i] : ' ');
    *end = '\0';
}

/* False if nothing came. */
static bool listen_to(struct child *child, struct pollfd pipes[PIPE_COUNT], int milliseconds)
{
    if (poll(pipes, PIPE_COUNT, milliseconds) <= 0)
        return false;
    for (int source = 0; source < PIPE_COUNT; source++) {
        char bytes[sizeof child->output / 2];
        if (!pipes[source].revents)
            continue;
        ssize_t count = read(pipes[source].fd, bytes, sizeof bytes);
        if (count > 0)
            keep(child, source, bytes, (size_t)count);
        else
            pipes[source].fd = -1;
    }
    return true;
}

/* It is left unreaped, so that its group's number stays ours until we have killed that. */
static bool has_ended(pid_t pid, siginfo_t *info)
{
    info->si_pid = 0;
    return waitid(P_PID, (id_t)pid, info, WEXITED | WNOHANG | WNOWAIT) != 0 || info->si_pid;
}

static void await(struct child *child, pid_t pid, struct pollfd pipes[PIPE_COUNT], int seconds)
{
    const char *patience = getenv(PATIENCE_VARIABLE);
    if (patience)
        seconds = (int)strtol(patience, NULL, 10);
    uint64_t deadline = sys_now() + (uint64_t)seconds * SECOND;
    siginfo_t info = {0};
    bool ended = false;
    while (!(ended = has_ended(pid, &info)) && sys_now() < deadline)
        listen_to(child, pipes, TICK_MILLISECONDS);
    kill(-pid, SIGKILL);
    child->end = !ended ? CHILD_HUNG : info.si_code == CLD_EXITED ? CHILD_EXITED : CHILD_KILLED;
    child->code = ended ? info.si_status : seconds;

    /* A process that is stuck inside a driver does not die even of SIGKILL. */
    deadline = sys_now() + SECOND;
    while (listen_to(child, pipes, 0) && sys_now() < deadline)
        continue;
    while (waitpid(pid, NULL, WNOHANG) == 0 && sys_now() < deadline)
        sys_sleep(MILLISECOND);
}

static void supervise_call(struct child *child, void (*work)(void *), void *data, size_t bytes,
                           int seconds)
{
    int pipes[PIPE_COUNT][2] = {{-1, -1}, {-1, -1}};
    *child = (struct child){.end = CHILD_NOT_STARTED};
    watch_signals();
    (void)fflush(stdout);
    void *shared = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t pid = -1;
    if (shared != MAP_FAILED && pipe2(pipes[OUTPUT], O_CLOEXEC) == 0 &&
        pipe2(pipes[FACTS], O_CLOEXEC) == 0) {
        memcpy(shared, data, bytes);
        pid = fork();
    }
    if (pid == 0) {
        become_child(pipes);
        work(shared);
        _exit(0);
    }
    child->code = errno;
    for (int i = 0; i < PIPE_COUNT; i++)
        close(pipes[i][1]);
    if (pid > 0) {
        struct pollfd ends[] = {{pipes[OUTPUT][0], POLLIN, 0}, {pipes[FACTS][0], POLLIN, 0}};
        setpgid(pid, pid);
        running = pid;
        await(child, pid, ends, seconds);
        running = 0;
        memcpy(data, shared, bytes);
    }
    for (int i = 0; i < PIPE_COUNT; i++)
        close(pipes[i][0]);
    if (shared != MAP_FAILED)
        munmap(shared, bytes);
}

void child_call(struct child *child, void (*work)(void *data), void *data, size_t bytes)
{
    supervise_call(child, work, data, bytes, USUAL_PATIENCE_SECONDS);
}

struct launch {
    const char *const *command, *const *variables;
    int error;
};

static void execute(void *data)
{
    struct launch *launch = data;
    for (const char *const *variable = launch->variables; *variable; variable++) {
        char *name = strndup(*variable, strcspn(*variable, "="));
        const char *value = strchr(*variable, '=');
        if (name && value)
            setenv(name, value + 1, 1);
        else if (name)
            unsetenv(name);
        free(name);
    }
    execvp(launch->command[0], (char *const *)launch->command);
    launch->error = errno;
}

void child_run(struct child *child, const char *const *command, const char *const *variables,
               int seconds)
{
    struct launch launch = {command, variables, 0};
    supervise_call(child, execute, &launch, sizeof launch, seconds);
    if (launch.error) {
        child->end = CHILD_NOT_STARTED;
        child->code = launch.error;
    }
}
