/* Shared memory that is larger than a /dev/shm of 16 MiB, or than the budget. */
#include "support/programs/reserves.h"

#include <fcntl.h>
#include <sys/stat.h>

#define SEGMENT (6 * MIB)

static char *view_of(int fd, size_t bytes)
{
    char *view = mmap(NULL, bytes, READ_WRITE, MAP_SHARED, fd, 0);
    REQUIRE(view != MAP_FAILED && close(fd) == 0);
    return view;
}

static int created(const char *name, size_t bytes)
{
    int fd = shm_open(name, O_RDWR | O_CREAT | O_EXCL, 0600);
    REQUIRE(fd >= 0 && ftruncate(fd, (off_t)bytes) == 0 && fcntl(fd, F_GETFD) == FD_CLOEXEC);
    return fd;
}

/* Each would fit, and none is touched before all have their size. */
static void many_that_are_unlinked(void)
{
    char *views[8];
    for (size_t i = 0; i < 8; i++) {
        views[i] = view_of(created("/segment", SEGMENT), SEGMENT);
        REQUIRE(shm_unlink("/segment") == 0);
    }
    pid_t child = fork();
    for (size_t i = 0; i < 8 && child == 0; i++)
        fill(views[i], SEGMENT, i);
    if (child == 0)
        _exit(0);
    REQUIRE(status_of(child) == 0);
    for (size_t i = 0; i < 8; i++)
        REQUIRE(holds(views[i], SEGMENT, i));
}

static void opened_by_name_after_its_maker_has_gone(void)
{
    struct stat status;
    pid_t child = fork();
    if (child == 0) {
        fill(view_of(created("/named", 4 * SEGMENT), 4 * SEGMENT), 4 * SEGMENT, 1);
        _exit(0);
    }
    REQUIRE(status_of(child) == 0);
    usleep(100000);
    REQUIRE(shm_open("/named", O_RDWR | O_CREAT | O_EXCL, 0600) == -1 && errno == EEXIST);
    int fd = shm_open("/named", O_RDWR, 0);
    REQUIRE(fstat(fd, &status) == 0 && status.st_size == 4 * SEGMENT);
    REQUIRE(holds(view_of(fd, 4 * SEGMENT), 4 * SEGMENT, 1) && shm_unlink("/named") == 0);
    REQUIRE(shm_open("/named", O_RDWR, 0) == -1 && errno == ENOENT);
}

/* Far more than --disk in all. */
static void space_is_given_back(void)
{
    for (int i = 0; i < 12; i++) {
        char *view = view_of(created("/passing", 4 * SEGMENT), 4 * SEGMENT);
        fill(view, 4 * SEGMENT, 1);
        REQUIRE(shm_unlink("/passing") == 0 && munmap(view, 4 * SEGMENT) == 0);
        usleep(50000);
    }
}

static void anonymous_and_over_the_budget(void)
{
    char *view = mmap(NULL, LARGE, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(view != MAP_FAILED && is_zero(view, MIB));
    pid_t child = fork();
    if (child == 0) {
        fill(view, LARGE, 1);
        _exit(0);
    }
    REQUIRE(status_of(child) == 0 && holds(view, LARGE, 1));
}

/* Those who have it open already must never end up with memory of their own. */
static void open_twice_before_it_has_a_size(void)
{
    int first = shm_open("/early", O_RDWR | O_CREAT, 0600);
    int second = shm_open("/early", O_RDWR, 0);
    REQUIRE(ftruncate(first, 4 * SEGMENT) == 0 && shm_unlink("/early") == 0);
    fill(view_of(first, MIB), MIB, 1);
    REQUIRE(holds(view_of(second, MIB), MIB, 1));

    first = shm_open("/copied", O_RDWR | O_CREAT, 0600);
    second = dup(first);
    REQUIRE(ftruncate(first, 4 * SEGMENT) == 0 && shm_unlink("/copied") == 0);
    REQUIRE(mmap(NULL, MIB, READ_WRITE, MAP_SHARED, second, 0) == MAP_FAILED && errno == ESTALE);
}

MAIN(CASE(many_that_are_unlinked), CASE(opened_by_name_after_its_maker_has_gone),
     CASE(space_is_given_back), CASE(anonymous_and_over_the_budget),
     CASE(open_twice_before_it_has_a_size))
