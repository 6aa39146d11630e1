/* Portable programs look for a newer libc's functions at run time. Whichever they find must work.
 */
#include "support/programs/program.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <time.h>

enum { SECOND = 1000000000 };

static struct timespec soon(void)
{
    struct timespec moment;
    clock_gettime(CLOCK_MONOTONIC, &moment);
    moment.tv_nsec += SECOND / 50;
    return (struct timespec){moment.tv_sec + moment.tv_nsec / SECOND, moment.tv_nsec % SECOND};
}

static bool has_passed(struct timespec moment)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (now.tv_sec - moment.tv_sec) * SECOND + now.tv_nsec >= moment.tv_nsec;
}

static void times_out(const char *name, void *object)
{
    int (*wait)(void *, clockid_t, const struct timespec *) = dlsym(RTLD_DEFAULT, name);
    struct timespec until = soon();
    int result = wait(object, CLOCK_MONOTONIC, &until);
    REQUIRE((result == -1 ? errno : result) == ETIMEDOUT && has_passed(until));
}

static void *wait_for_writer(void *lock)
{
    times_out("pthread_rwlock_clockrdlock", lock);
    times_out("pthread_rwlock_clockwrlock", lock);
    return NULL;
}

static void condition_times_out(clockid_t own_clock, pthread_mutex_t *mutex)
{
    int (*wait)(pthread_cond_t *, pthread_mutex_t *, clockid_t, const struct timespec *) =
        dlsym(RTLD_DEFAULT, "pthread_cond_clockwait");
    pthread_condattr_t attributes;
    pthread_cond_t condition;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, own_clock);
    pthread_cond_init(&condition, &attributes);
    struct timespec until = soon();
    REQUIRE(wait(&condition, mutex, CLOCK_MONOTONIC, &until) == ETIMEDOUT && has_passed(until));
}

static void waits_that_take_a_clock(void)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
    static sem_t semaphore;
    pthread_t thread;
    spill();
    REQUIRE(sem_init(&semaphore, 0, 0) == 0);
    times_out("sem_clockwait", &semaphore);
    pthread_mutex_lock(&mutex);
    times_out("pthread_mutex_clocklock", &mutex);
    condition_times_out(CLOCK_REALTIME, &mutex);
    condition_times_out(CLOCK_MONOTONIC, &mutex);
    pthread_rwlock_wrlock(&lock);
    REQUIRE(pthread_create(&thread, NULL, wait_for_writer, &lock) == 0);
    pthread_join(thread, NULL);
}

static void descriptors_masks_and_forks(void)
{
    void (*close_from)(int) = dlsym(RTLD_DEFAULT, "closefrom");
    int (*set_mask)(pthread_attr_t *, const sigset_t *) =
        dlsym(RTLD_DEFAULT, "pthread_attr_setsigmask_np");
    pid_t (*plain_fork)(void) = dlsym(RTLD_DEFAULT, "_Fork");
    char *block = filled(LARGE, 1);

    int fd = open("/dev/null", O_RDONLY);
    close_from(3);
    REQUIRE(fd > 2 && fcntl(fd, F_GETFD) == -1);

    pthread_attr_t attributes;
    sigset_t mask;
    sigfillset(&mask);
    pthread_attr_init(&attributes);
    int error = set_mask(&attributes, &mask);
    REQUIRE(error == 0 || error == ENOSYS);

    pid_t child = plain_fork();
    if (child == 0)
        _exit(!holds(block, LARGE, 1));
    REQUIRE(status_of(child) == 0);
    free(block);
}

MAIN(CASE(waits_that_take_a_clock), CASE(descriptors_masks_and_forks))
