/* syscall(2), through which programs reach the same calls as through the other wrappers. */
#include "base/sys.h"
#include "runtime/pager/pager.h"
#include "runtime/preload/wrap.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/uio.h>
#include <unistd.h>

int close_range(unsigned first, unsigned last, int flags);

/* Whether the call is a fork in all but name. */
static bool is_plain_fork(long number, const long *a)
{
    return number == ARCH_SYS_FORK || (number == SYS_clone && a[0] == SIGCHLD && a[1] == 0);
}

/* False if the kernel should get the call as it is. */
static bool redirect_buffer_call(long number, const long *a, long *result)
{
    int fd = (int)a[0];
    void *buffer = (void *)a[1];
    size_t bytes = (size_t)a[2];
    if (number == SYS_read && pager_owns(buffer))
        *result = read(fd, buffer, bytes);
    else if (number == SYS_write && pager_owns(buffer))
        *result = write(fd, buffer, bytes);
    else if (number == SYS_pread64 && pager_owns(buffer))
        *result = pread(fd, buffer, bytes, a[3]);
    else if (number == SYS_pwrite64 && pager_owns(buffer))
        *result = pwrite(fd, buffer, bytes, a[3]);
    else if (number == SYS_readv)
        *result = readv(fd, buffer, (int)a[2]);
    else if (number == SYS_writev)
        *result = writev(fd, buffer, (int)a[2]);
    else if (number == SYS_getrandom && pager_owns((void *)a[0]))
        *result = getrandom((void *)a[0], (size_t)a[1], (unsigned)a[2]);
    else
        return false;
    return true;
}

static bool redirect(long number, const long *a, long *result)
{
    if (number == SYS_close)
        *result = close((int)a[0]);
    else if (number == ARCH_SYS_DUP2)
        *result = dup2((int)a[0], (int)a[1]);
    else if (number == SYS_dup3)
        *result = dup3((int)a[0], (int)a[1], (int)a[2]);
    else if (number == SYS_close_range)
        *result = close_range((unsigned)a[0], (unsigned)a[1], (int)a[2]);
    else if (!pager_range.bytes)
        return false;
    else if (number == SYS_madvise && pager_owns((void *)a[0]))
        *result = madvise((void *)a[0], (size_t)a[1], (int)a[2]);
    else if (number == SYS_munmap && pager_owns((void *)a[0]))
        *result = munmap((void *)a[0], (size_t)a[1]);
    else if (number == SYS_mremap)
        *result = (long)mremap((void *)a[0], (size_t)a[1], (size_t)a[2], (int)a[3], a[4]);
    else if (is_plain_fork(number, a))
        *result = fork();
    else
        return redirect_buffer_call(number, a, result);
    return true;
}

static void prepare(long number, const long *a)
{
    if (number == SYS_futex)
        pager_make_unevictable((void *)a[0], sizeof(int));
    else if (number == SYS_mprotect || number == SYS_mlock || number == SYS_mbind)
        pager_release_to_kernel((void *)a[0], (size_t)a[1], false);
    else if (number == SYS_mmap && (a[3] & MAP_FIXED))
        pager_release_to_kernel((void *)a[0], (size_t)a[1], true);
    else if (number == SYS_getdents64)
        pager_make_unevictable((void *)a[1], (size_t)a[2]);
    else if ((number == SYS_io_setup || number == SYS_io_uring_setup) &&
             pager_threshold != SIZE_MAX)
        pager_disable(DISABLED_ASYNC_IO);
}

EXPORT long syscall(long number, ...)
{
    long a[6];
    va_list arguments;
    va_start(arguments, number);
    for (size_t i = 0; i < COUNT_OF(a); i++)
        a[i] = va_arg(arguments, long);
    va_end(arguments);

    long result = 0;
    if (redirect(number, a, &result))
        return result;
    prepare(number, a);
    result = sys_call6(number, a[0], a[1], a[2], a[3], a[4], a[5]);
    if (result >= 0 || result < -4095)
        return result;
    errno = (int)-result;
    return -1;
}
