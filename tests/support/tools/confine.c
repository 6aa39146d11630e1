/*
 * confine container|old-kernel|no-ptrace COMMAND...
 *
 * Runs a command as an ordinary user who is refused what Docker's default profile refuses.
 * `old-kernel` also refuses the memory calls that came after Linux 4.18, and O_DIRECT.
 * `no-ptrace` also refuses that, as a hardened machine does.
 */
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    NOBODY = 65534,
    IO_URING_SETUP = 425,
    CLOSE_RANGE = 436,
    DONT_UNMAP = 4,
    FIRST_NEW_ADVICE = 20,
    NEW_USERFAULTFD = 0xAA00,
};

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define ERROR(number) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (number))
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define REFUSE(call, error) LOAD(nr), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), ERROR(error)
#define REFUSE_IF(call, argument, test, value, error)                                              \
    LOAD(nr), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 3), LOAD(args[argument]),               \
        BPF_JUMP(BPF_JMP | (test) | BPF_K, value, 0, 1), ERROR(error)

static struct sock_filter container[] = {
    REFUSE(SYS_userfaultfd, EPERM),
    REFUSE_IF(SYS_ioctl, 1, BPF_JEQ, NEW_USERFAULTFD, EPERM),
    REFUSE(IO_URING_SETUP, EPERM),
    ALLOW,
};

static struct sock_filter old_kernel[] = {
    REFUSE_IF(SYS_mremap, 3, BPF_JSET, DONT_UNMAP, EINVAL),
    REFUSE_IF(SYS_madvise, 2, BPF_JGE, FIRST_NEW_ADVICE, EINVAL),
    REFUSE_IF(SYS_fcntl, 2, BPF_JEQ, O_DIRECT, EINVAL),
    REFUSE_IF(SYS_openat, 2, BPF_JSET, O_TMPFILE & ~O_DIRECTORY, EOPNOTSUPP),
    REFUSE(CLOSE_RANGE, ENOSYS),
    ALLOW,
};

static struct sock_filter no_ptrace[] = {REFUSE(SYS_ptrace, EPERM), ALLOW};

#define INSTALL(filter)                                                                            \
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,                                                     \
          &(struct sock_fprog){sizeof(filter) / sizeof *(filter), filter})

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    if ((getuid() == 0 && (setgroups(0, NULL) || setgid(NOBODY) || setuid(NOBODY))) ||
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || INSTALL(container) ||
        (strcmp(argv[1], "old-kernel") == 0 && INSTALL(old_kernel)) ||
        (strcmp(argv[1], "no-ptrace") == 0 && INSTALL(no_ptrace))) {
        perror("confine");
        return 2;
    }
    execvp(argv[2], argv + 2);
    perror(argv[2]);
    return 2;
}
