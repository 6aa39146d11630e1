/*
 * faulty_disk FAULT N COMMAND...
 * faulty_disk slow BYTES_A_SECOND COMMAND...
 *
 * Runs a command whose Nth preadv or pwritev goes wrong, and says on stderr whether it got so far.
 * Or delays every one, like a disk of that speed that does one transfer at a time.
 * The calls are caught by seccomp, so the product runs exactly as it is shipped.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SHORT_BYTES = 5000, POLL_MILLISECONDS = 20, MAX_PARTS = 64 };

static const struct fault {
    const char *name;
    int error;
    bool lasts, writes_only, is_slow;
    enum { NOTHING, A_LITTLE, A_FLIPPED_BIT } moves;
} faults[] = {
    {.name = "eio", .error = EIO},
    {.name = "dead", .error = EIO, .lasts = true},
    {.name = "full", .error = ENOSPC, .lasts = true, .writes_only = true},
    {.name = "short", .moves = A_LITTLE},
    {.name = "corrupt", .moves = A_FLIPPED_BIT},
    {.name = "slow", .is_slow = true},
};

static void check(bool succeeded, const char *what)
{
    if (!succeeded) {
        perror(what);
        exit(2);
    }
}

static int open_in(pid_t pid, const char *name, int number)
{
    char path[64];
    (void)snprintf(path, sizeof path, number < 0 ? "/proc/%d/%s" : "/proc/%d/%s/%d", pid, name,
                   number);
    int fd = open(path, O_RDWR);
    check(fd >= 0, path);
    return fd;
}

/* Does the start of the call on the caller's behalf. */
static long move_a_little(const struct seccomp_notif *call, bool flip)
{
    int memory = open_in((pid_t)call->pid, "mem", -1);
    int file = open_in((pid_t)call->pid, "fd", (int)call->data.args[0]);
    struct iovec part;
    check(pread(memory, &part, sizeof part, (off_t)call->data.args[1]) == sizeof part, "iovec");
    char data[SHORT_BYTES];
    size_t bytes = part.iov_len < sizeof data ? part.iov_len : sizeof data;
    bool writing = call->data.nr == SYS_pwritev;
    off_t places[] = {(off_t)call->data.args[3], (off_t)part.iov_base};
    check(pread(writing ? memory : file, data, bytes, places[writing]) > 0, "read");
    data[0] = (char)(data[0] ^ flip);
    check(pwrite(writing ? file : memory, data, bytes, places[!writing]) > 0, "write");
    close(memory);
    close(file);
    return (long)bytes;
}

/* The caller may have been killed meanwhile, and then there is nothing to wait for. */
static void delay(const struct seccomp_notif *call, long bytes_a_second)
{
    struct iovec parts[MAX_PARTS] = {0};
    size_t count = call->data.args[2] < MAX_PARTS ? call->data.args[2] : MAX_PARTS;
    struct iovec ours = {parts, count * sizeof *parts};
    struct iovec theirs = {(void *)call->data.args[1], ours.iov_len};
    process_vm_readv((pid_t)call->pid, &ours, 1, &theirs, 1, 0);
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += parts[i].iov_len;
    usleep((useconds_t)(1e6 * (double)bytes / (double)bytes_a_second));
}

static int listen_to_transfers(void)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_preadv, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_pwritev, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
    };
    struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
    check(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0, "prctl");
    long fd =
        syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &program);
    check(fd >= 0, "seccomp");
    return (int)fd;
}

int main(int argc, char **argv)
{
    const struct fault *fault = NULL;
    for (size_t i = 0; argc > 3 && i < sizeof faults / sizeof *faults; i++)
        if (strcmp(argv[1], faults[i].name) == 0)
            fault = &faults[i];
    if (!fault)
        return 2;
    long number = strtol(argv[2], NULL, 10);
    long calls_to_go = fault->is_slow ? 0 : number;
    struct pollfd listener = {.fd = listen_to_transfers(), .events = POLLIN};
    pid_t child = fork();
    if (child == 0) {
        execvp(argv[3], argv + 3);
        check(false, argv[3]);
    }

    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
        struct seccomp_notif call = {0};
        if (poll(&listener, 1, POLL_MILLISECONDS) < 1 ||
            ioctl(listener.fd, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0)
            continue;
        struct seccomp_notif_resp answer = {.id = call.id};
        if (fault->is_slow)
            delay(&call, number);
        bool applies = !fault->writes_only || call.data.nr == SYS_pwritev;
        if (!applies || --calls_to_go > 0 || (calls_to_go < 0 && !fault->lasts))
            answer.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
        else if (fault->error)
            answer.error = -fault->error;
        else
            answer.val = move_a_little(&call, fault->moves == A_FLIPPED_BIT);
        ioctl(listener.fd, SECCOMP_IOCTL_NOTIF_SEND, &answer);
    }
    if (!fault->is_slow)
        (void)fputs(calls_to_go > 0 ? "fault not met\n" : "fault met\n", stderr);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
