/* io_uring: probed for, used for events, and really used; through syscall(2) and in assembly. */
#include "arch/arch.h"
#include "support/programs/program.h"

#include <liburing.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#define PART (4 * MIB)

typedef long caller(long number, long a, long b, long c, long d, long e, long f);

static long through_libc(long number, long a, long b, long c, long d, long e, long f)
{
    return number == SYS_mmap ? (long)mmap((void *)a, (size_t)b, (int)c, (int)d, (int)e, f)
                              : syscall(number, a, b, c, d, e, f);
}

enum { RING_BYTES = 4096 };

struct ring {
    caller *call;
    long fd;
    struct io_uring_params layout;
    char *queues;
    struct io_uring_sqe *entries;
};

static char *map_part(const struct ring *ring, long offset)
{
    long address =
        ring->call(SYS_mmap, 0, RING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, ring->fd, offset);
    REQUIRE(address > 0);
    return (char *)address;
}

static struct ring open_ring(caller *call)
{
    struct ring ring = {.call = call};
    ring.fd = call(SYS_io_uring_setup, 4, (long)&ring.layout, 0, 0, 0, 0);
    if (ring.fd < 0)
        _exit(SKIPPED);
    ring.queues = map_part(&ring, IORING_OFF_SQ_RING);
    ring.entries = (struct io_uring_sqe *)map_part(&ring, IORING_OFF_SQES);
    return ring;
}

static void close_ring(const struct ring *ring)
{
    REQUIRE(munmap(ring->queues, RING_BYTES) == 0 && munmap(ring->entries, RING_BYTES) == 0);
    REQUIRE(close((int)ring->fd) == 0);
}

static _Atomic uint32_t *word(const struct ring *ring, size_t offset)
{
    return (_Atomic uint32_t *)(ring->queues + offset);
}

/* Gives the request's result. */
static int perform(const struct ring *ring, struct io_uring_sqe request)
{
    uint32_t tail = *word(ring, ring->layout.sq_off.tail);
    ring->entries[3] = request;
    word(ring, ring->layout.sq_off.array)[tail % 4] = 3;
    *word(ring, ring->layout.sq_off.tail) = tail + 1;
    REQUIRE(ring->call(SYS_io_uring_enter, ring->fd, 1, 1, IORING_ENTER_GETEVENTS, 0, 0) == 1);
    const struct io_uring_cqe *results = (void *)(ring->queues + ring->layout.cq_off.cqes);
    return results[(*word(ring, ring->layout.cq_off.head))++ % 8].res;
}

/* From a file of zeros. */
static struct io_uring_sqe reading(int operation, char *buffer)
{
    int fd = memfd_create("zeros", 0);
    REQUIRE(ftruncate(fd, PART) == 0);
    return (struct io_uring_sqe){
        .opcode = (uint8_t)operation, .fd = fd, .addr = (uintptr_t)buffer, .len = PART};
}

static void only_probed_for(void)
{
    struct io_uring ring;
    char *block = filled(LARGE, 1);
    REQUIRE(syscall(SYS_io_uring_setup, 0, NULL) == -1);
    struct ring own = open_ring(through_libc);
    close_ring(&own);
    if (io_uring_queue_init(4, &ring, 0) == 0)
        io_uring_queue_exit(&ring);
    spill();
    REQUIRE(holds(block, LARGE, 1));
}

/* As libuv does. */
static void used_for_events(void)
{
    struct ring ring = open_ring(through_libc);
    int ends[2];
    REQUIRE(pipe(ends) == 0);
    char *block = filled(LARGE, 1);
    struct epoll_event event = {.events = EPOLLIN};
    REQUIRE(perform(&ring, (struct io_uring_sqe){.opcode = IORING_OP_EPOLL_CTL,
                                                 .fd = epoll_create1(0),
                                                 .off = (uint64_t)ends[0],
                                                 .addr = (uintptr_t)&event,
                                                 .len = EPOLL_CTL_ADD}) == 0);
    usleep(600000);
    spill();
    REQUIRE(holds(block, LARGE, 1));
}

static void reads_into_spilled_memory(void)
{
    struct ring ring = open_ring(through_libc);
    char *block = filled(LARGE, 1);
    spill();
    REQUIRE(perform(&ring, reading(IORING_OP_READ, block)) == (int)PART);
    spill();
    REQUIRE(is_zero(block, PART));
}

static void liburing_reads_into_spilled_memory(void)
{
    struct io_uring ring;
    struct io_uring_cqe *result = NULL;
    char *block = filled(LARGE, 1);
    spill();
    if (io_uring_queue_init(4, &ring, 0) != 0)
        _exit(SKIPPED);
    *io_uring_get_sqe(&ring) = reading(IORING_OP_READ, block);
    REQUIRE(io_uring_submit(&ring) == 1 && io_uring_wait_cqe(&ring, &result) == 0);
    REQUIRE(result->res == (int)PART && is_zero(block, PART));
}

/* The kernel keeps a registered buffer's pages. If they were reused, the read would land elsewhere.
 */
static void pin_a_buffer_unseen(bool uses_all_descriptors)
{
    char *block = filled(LARGE, 1);
    char *buffer = filled(PART, 2);
    struct io_uring_sqe request = reading(IORING_OP_READ_FIXED, buffer);
    int last = dup(0);
    if (uses_all_descriptors) {
        REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){(rlim_t)last + 1, 4096}) == 0);
        close(last); /* for the ring */
    }
    struct ring ring = open_ring(arch_syscall);
    struct iovec registered = {buffer, PART};
    while (arch_syscall(SYS_io_uring_register, ring.fd, IORING_REGISTER_BUFFERS, (long)&registered,
                        1, 0, 0) == -EFAULT)
        fill(buffer, PART, 2);
    REQUIRE(holds(block, LARGE, 1));
    REQUIRE(perform(&ring, request) == (int)PART);
    REQUIRE(is_zero(buffer, PART) && holds(block, LARGE, 1));
}

static void an_unseen_ring_pins_a_buffer(void)
{
    pin_a_buffer_unseen(false);
}

static void the_same_with_no_descriptor_to_spare(void)
{
    pin_a_buffer_unseen(true);
}

static void paging_goes_on_afterwards(void)
{
    char *block = filled(4 * PART, 1);
    struct ring ring = open_ring(through_libc);
    REQUIRE(perform(&ring, reading(IORING_OP_READ, block)) == (int)PART);
    close_ring(&ring);
    sleep(2);
    REQUIRE(holds(filled(2 * LARGE, 2), 2 * LARGE, 2) && is_zero(block, PART));
}

MAIN(CASE(only_probed_for), CASE(used_for_events), CASE(reads_into_spilled_memory),
     CASE(liburing_reads_into_spilled_memory), CASE(an_unseen_ring_pins_a_buffer),
     CASE(the_same_with_no_descriptor_to_spare), CASE(paging_goes_on_afterwards))
