#include "tools/launcher/spill_files.h"

#include "base/sys.h"
#include "job/job.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define MIN_BYTES_TO_HOLD (256 * MIB)

static struct held {
    uint64_t inode; /* 0 for none */
    int fd;
} held[MAX_ACCOUNTS];

/* A grandchild, so that nobody here has to wait for it. */
static void close_in_background(int fd)
{
    int done[2];
    if (pipe2(done, O_CLOEXEC) != 0) {
        close(fd);
        return;
    }
    pid_t child = fork();
    if (child == 0) {
        char byte;
        for (int other = 0; other < 1024; other++)
            if (other != fd && other != done[0])
                close(other);
        _exit(fork() == 0 && read(done[0], &byte, 1) < 0);
    }
    if (child > 0)
        waitpid(child, NULL, 0);
    close(fd);
    close(done[0]);
    close(done[1]);
}

static void let_go(struct held *file)
{
    if (file->inode)
        close_in_background(file->fd);
    file->inode = 0;
}

static void take_hold(struct held *file, const struct account *account)
{
    char path[64];
    struct stat status;
    (void)snprintf(path, sizeof path, "/proc/%d/fd/%d", (int)account->pid, (int)account->spill_fd);
    int fd = open(path, O_PATH | O_CLOEXEC);
    if (fd >= 0 && fstat(fd, &status) == 0 && status.st_ino == account->spill_inode)
        *file = (struct held){status.st_ino, fd};
    else if (fd >= 0)
        close(fd);
}

void spill_files_follow(void)
{
    for (unsigned i = 0; i < job->ledger.length; i++) {
        const struct account *account = &job->ledger.accounts[i];
        if (held[i].inode != account->spill_inode)
            let_go(&held[i]);
        if (!held[i].inode && account->disk >= MIN_BYTES_TO_HOLD)
            take_hold(&held[i], account);
    }
}

void spill_files_let_go(void)
{
    for (unsigned i = 0; i < job->ledger.length; i++)
        let_go(&held[i]);
}

#define PERIOD (20 * SECOND)
#define DAY (86400 * SECOND)
#define MAX_BYTES_A_DAY 1e12

/* Two periods in a row, since loading a data set once is no wear. */
void spill_files_check_wear(void)
{
    static uint64_t began_at, written_before;
    static double last_rate;
    uint64_t now = sys_now();
    uint64_t written = stats_get(TOTAL_WRITTEN);
    if (!written)
        began_at = now;
    if (now - began_at < PERIOD)
        return;
    double rate = (double)(written - written_before) * DAY / (double)(now - began_at);
    if (began_at && rate > MAX_BYTES_A_DAY && last_rate > MAX_BYTES_A_DAY)
        POST_NOTICE(NOTICE_WEAR, (uint64_t)((rate + last_rate) / 2));
    last_rate = rate;
    began_at = now;
    written_before = written;
}
