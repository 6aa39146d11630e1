#include "tools/launcher/signal_probe.h"

#include "base/descriptor.h"
#include "base/sys.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* A scheduler signals the processes of a job one after another. */
#define PATIENCE (20 * MILLISECOND)

enum { ANSWER_MILLISECONDS = 1000 };

static pid_t probe_pid;
static struct descriptor line;

/* Or `pkill overspill` would look like a signal to the whole group. */
static void drop_name(void)
{
    static const char name[] = "signal-probe";
    prctl(PR_SET_NAME, name);
    size_t length = 0;
    FILE *arguments = fopen("/proc/self/cmdline", "re");
    while (arguments && getc(arguments) != EOF)
        length++;
    if (arguments)
        (void)fclose(arguments);
    memset(program_invocation_name, 0, length);
    (void)snprintf(program_invocation_name, length, "%s", name);
}

static _Noreturn void answer_questions(int fd)
{
    drop_name();
    for (int signal; read(fd, &signal, sizeof signal) == sizeof signal;) {
        sigset_t asked;
        sigemptyset(&asked);
        sigaddset(&asked, signal);
        bool got = sigtimedwait(&asked, NULL, &(struct timespec){0, PATIENCE}) == signal;
        if (write(fd, &got, sizeof got) != sizeof got)
            break;
    }
    _exit(0);
}

void signal_probe_start(void)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return;
    probe_pid = fork();
    if (probe_pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        close(ends[0]);
        answer_questions(ends[1]);
    }
    close(ends[1]);
    descriptor_adopt(&line, ends[0]);
}

bool signal_probe_got(int signal)
{
    bool got = false;
    if (probe_pid <= 0)
        return false;
    struct pollfd answer = {.fd = line.number, .events = POLLIN};
    if (send(line.number, &signal, sizeof signal, MSG_NOSIGNAL) == sizeof signal &&
        poll(&answer, 1, ANSWER_MILLISECONDS) == 1 &&
        read(line.number, &got, sizeof got) == sizeof got)
        return got;
    signal_probe_end(); /* from here on every signal is passed on */
    return false;
}

void signal_probe_end(void)
{
    if (probe_pid > 0) {
        kill(probe_pid, SIGKILL);
        waitpid(probe_pid, NULL, 0);
    }
    probe_pid = 0;
    descriptor_close(&line);
}
