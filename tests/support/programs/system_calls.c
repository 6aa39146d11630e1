/* System calls and stdio on buffers that are spilled, and larger than the budget. */
#include "support/programs/program.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#define WHOLE(call) REQUIRE((call) == (ssize_t)LARGE)

static char *source, *target;

static int prepare(int flags)
{
    char name[] = "data-XXXXXX";
    int fd = mkostemp(name, flags);
    REQUIRE(fd >= 0 && unlink(name) == 0);
    source = filled(LARGE, 1);
    target = filled(LARGE, 2);
    return fd;
}

static void expect_copied(void)
{
    REQUIRE(holds(target, LARGE, 1));
    fill(target, LARGE, 2);
}

static void copy_through(int fd)
{
    WHOLE(write(fd, source, LARGE));
    REQUIRE(lseek(fd, 0, SEEK_SET) == 0);
    WHOLE(read(fd, target, LARGE));
    expect_copied();
    WHOLE(pwrite(fd, source, LARGE, 4096));
    WHOLE(pread(fd, target, LARGE, 4096));
    expect_copied();
}

static void read_and_write(void)
{
    int fd = prepare(0);
    copy_through(fd);
    REQUIRE(pread(fd, target, LARGE, 4096 + LARGE - 10) == 10);
    REQUIRE(read(-1, target, LARGE) == -1 && errno == EBADF);
    REQUIRE(syscall(SYS_pread64, fd, target, LARGE, 4096) == (long)LARGE);
    expect_copied();
}

static void *keep_spilling(void *stop)
{
    while (!*(_Atomic bool *)stop)
        spill();
    return NULL;
}

/* The device writes to the frames themselves, so none may be recycled meanwhile. */
static void direct_io_while_frames_are_recycled(void)
{
    _Atomic bool stop = false;
    pthread_t thread;
    int fd = prepare(O_DIRECT);
    REQUIRE(pthread_create(&thread, NULL, keep_spilling, (void *)&stop) == 0);
    copy_through(fd);
    stop = true;
    pthread_join(thread, NULL);
}

static void split(struct iovec parts[4], char *block)
{
    parts[0] = (struct iovec){block, 100};
    parts[1] = (struct iovec){block + 100, 0};
    parts[2] = (struct iovec){block + 100, LARGE - MIB - 100};
    parts[3] = (struct iovec){block + LARGE - MIB, MIB};
}

static void vectors(void)
{
    struct iovec from[4];
    struct iovec to[4];
    int fd = prepare(0);
    split(from, source);
    split(to, target);
    WHOLE(writev(fd, from, 4));
    WHOLE(preadv(fd, to, 4, 0));
    expect_copied();
    WHOLE(pwritev2(fd, from, 4, 7, 0));
    REQUIRE(lseek(fd, 7, SEEK_SET) == 7);
    WHOLE(readv(fd, to, 4));
    expect_copied();
}

static void stdio(void)
{
    FILE *file = fdopen(prepare(0), "w+");
    char *buffer = malloc(2 * MIB);
    REQUIRE(file && setvbuf(file, buffer, _IOFBF, 2 * MIB) == 0);
    REQUIRE(fputc('x', file) == 'x' && fwrite(source, 8, LARGE / 8, file) == LARGE / 8);
    rewind(file);
    REQUIRE(fgetc(file) == 'x' && fread(target, 8, LARGE / 8, file) == LARGE / 8);
    expect_copied();
    REQUIRE(fseek(file, -12, SEEK_END) == 0 && fread(target, 8, LARGE / 8, file) == 1 &&
            feof(file));

    memset(source, 'a', LARGE - 1);
    source[LARGE - 1] = '\0';
    rewind(file);
    REQUIRE(fputs(source, file) >= 0 && ftell(file) == (long)LARGE - 1);
    REQUIRE(fclose(file) == 0);
    free(buffer);
}

static void *send_twice(void *fd)
{
    struct iovec parts[4];
    split(parts, source);
    WHOLE(send(*(int *)fd, source, LARGE, 0));
    WHOLE(sendmsg(*(int *)fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 4}, 0));
    return NULL;
}

static void sockets(void)
{
    int ends[2];
    pthread_t sender;
    struct iovec parts[4];
    prepare(0);
    split(parts, target);
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    REQUIRE(pthread_create(&sender, NULL, send_twice, &ends[0]) == 0);
    WHOLE(recvmsg(ends[1], &(struct msghdr){.msg_iov = parts, .msg_iovlen = 4}, MSG_WAITALL));
    expect_copied();
    WHOLE(recv(ends[1], target, LARGE, MSG_WAITALL));
    expect_copied();
    pthread_join(sender, NULL);
}

static void a_short_read_from_a_pipe_returns(void)
{
    int ends[2];
    prepare(0);
    REQUIRE(pipe(ends) == 0 && write(ends[1], source, 4096) == 4096);
    REQUIRE(read(ends[0], target, LARGE) == 4096 && holds(target, 4096, 1));
}

static void random_bytes(void)
{
    char *block = calloc(LARGE, 1);
    WHOLE(getrandom(block, LARGE, 0));
    REQUIRE(!is_zero(block, 64) && !is_zero(block + LARGE - 64, 64));
    free(block);
}

/* Overspill's descriptors are among those replaced, and must not end up writing to this file. */
static void every_descriptor_is_closed_or_replaced(void)
{
    int fd = prepare(0);
    REQUIRE(dup2(fd, 3) == 3);
    closefrom(4);
    for (int other = 4; other < 1024; other++)
        close(other);
    REQUIRE(holds(source, LARGE, 1));
    for (int other = 1023; other > 900; other--)
        REQUIRE(dup2(3, other) == other);
    fill(source, LARGE, 3);
    REQUIRE(holds(target, LARGE, 2) && holds(source, LARGE, 3));
    REQUIRE(lseek(3, 0, SEEK_END) == 0);
}

MAIN(CASE(read_and_write), CASE(direct_io_while_frames_are_recycled), CASE(vectors), CASE(stdio),
     CASE(sockets), CASE(a_short_read_from_a_pipe_returns), CASE(random_bytes),
     CASE(every_descriptor_is_closed_or_replaced))
