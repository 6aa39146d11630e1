/* syscall(2), through which programs reach the same calls as through the other wrappers. */
#include "base/sys.h"
#include "job/job.h"
#include "runtime/pager/backend/signals/masks.h"
#include "runtime/pager/pager.h"
#include "runtime/preload/async_io.h"
#include "runtime/preload/forks.h"
#include "runtime/preload/other_calls.h"
#include "runtime/preload/remap.h"
#include "runtime/preload/wrap.h"
#include "runtime/swap/swap.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/uio.h>
#include <unistd.h>

int close_range(unsigned first, unsigned last, int flags);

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

/* The kernel's form of an action. Its restorer is left to libc, whose own does the same. */
struct kernel_action {
    sighandler_t handler;
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

static int change_action(int number, const struct kernel_action *wanted,
                         struct kernel_action *previous)
{
    struct sigaction action = {0};
    struct sigaction found;
    if (wanted)
        action = (struct sigaction){.sa_handler = wanted->handler,
                                    .sa_mask = sys_mask_from_bits(wanted->mask),
                                    .sa_flags = (int)wanted->flags};
    int result = sigaction(number, wanted ? &action : NULL, &found);
    if (result == 0 && previous)
        *previous = (struct kernel_action){found.sa_handler, (unsigned)found.sa_flags,
                                           found.sa_restorer, sys_mask_bits(&found.sa_mask)};
    return result;
}

static int set_mask_directly(int how, const sigset_t *mask, sigset_t *previous)
{
    return (int)as_libc_result(SYS(SYS_rt_sigprocmask, how, mask, previous, sizeof(uint64_t)));
}

/* Abseil and libunwind pass an address here to learn whether it can be read. */
static bool is_readable(const void *mask)
{
    return pager_owns(mask) || SYS(SYS_rt_sigprocmask, ~0, mask, NULL, sizeof(uint64_t)) != -EFAULT;
}

static bool redirect_signal_call(long number, const long *a, long *result)
{
    bool has_masks = job && a[3] == sizeof(uint64_t);
    sigset_t found;
    if (number == SYS_rt_sigaction && has_masks && (int)a[0] == SIGSEGV) {
        *result = change_action(SIGSEGV, (void *)a[1], (void *)a[2]);
    } else if (number == SYS_rt_sigprocmask && has_masks && (unsigned)a[0] <= SIG_SETMASK &&
               is_readable((void *)a[1])) {
        *result = masks_change(set_mask_directly, (int)a[0], (void *)a[1], &found);
        if (*result == 0 && a[2])
            *(uint64_t *)a[2] = sys_mask_bits(&found);
    } else if (number == SYS_sigaltstack) {
        *result = sigaltstack((void *)a[0], (void *)a[1]);
    } else {
        return false;
    }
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
    else if (number == SYS_process_vm_readv || number == SYS_process_vm_writev)
        *result = (number == SYS_process_vm_readv ? process_vm_readv : process_vm_writev)(
            (pid_t)a[0], (void *)a[1], (size_t)a[2], (void *)a[3], (size_t)a[4], (size_t)a[5]);
    else if (redirect_signal_call(number, a, result))
        return true;
    else if (!pager_range.bytes)
        return false;
    else if (number == SYS_madvise && pager_owns((void *)a[0]))
        *result = madvise((void *)a[0], (size_t)a[1], (int)a[2]);
    else if (number == SYS_munmap && pager_owns((void *)a[0]))
        *result = munmap((void *)a[0], (size_t)a[1]);
    else if (number == SYS_mremap && (pager_overlaps((void *)a[0], (size_t)a[1]) ||
                                      (a[3] & MREMAP_FIXED && pager_owns((void *)a[4]))))
        *result = (long)mremap((void *)a[0], (size_t)a[1], (size_t)a[2], (int)a[3], a[4]);
    else if (number == SYS_unshare)
        *result = unshare((int)a[0]);
    else if (number == SYS_setns)
        *result = setns((int)a[0], (int)a[1]);
    else
        return forks_redirect(number, a, result) || redirect_buffer_call(number, a, result);
    return true;
}

/* Returns whether the call's arguments may be buffers. */
static bool prepare(long number, const long *a)
{
    if (number == SYS_futex)
        pager_make_unevictable((void *)a[0], sizeof(int));
    else if (number == SYS_mprotect || number == SYS_mlock || number == SYS_mbind)
        pager_release_to_kernel((void *)a[0], (size_t)a[1], false);
    else if (number == SYS_mmap && (a[3] & MAP_FIXED))
        pager_release_to_kernel((void *)a[0], (size_t)a[1], true);
    else
        return pager_range.bytes && number != SYS_gettid && number != SYS_mmap &&
               number != SYS_clone && number != SYS_clone3 && number != SYS_exit;
    return false;
}

static bool changes_mappings(long number)
{
    return number == SYS_mmap || number == SYS_munmap || number == SYS_mremap ||
           number == SYS_madvise || number == SYS_mprotect || number == SYS_pkey_mprotect ||
           number == SYS_mlock || number == SYS_mlock2;
}

/* Who maps memory this way may well change it in assembly, so swap is not told of new mappings. */
static long change_mappings(long number, const long *given)
{
    struct mapping_call call = {.number = number};
    const long *a = memcpy(call.arguments, given, sizeof call.arguments);
    swap_before_call(&call);
    long result = sys_call6(number, a[0], a[1], a[2], a[3], a[4], a[5]);
    if (number == SYS_mremap && result == -EFAULT && pager_range.bytes)
        result = remap_in_parts((char *)a[0], (size_t)a[1], (size_t)a[2], (int)a[3], (char *)a[4]);
    swap_after_call(&call, result);
    return result;
}

EXPORT long syscall(long number, ...)
{
    long a[CALL_ARGUMENTS];
    va_list arguments;
    va_start(arguments, number);
    for (size_t i = 0; i < COUNT_OF(a); i++)
        a[i] = va_arg(arguments, long);
    va_end(arguments);

    long result = 0;
    if (redirect(number, a, &result))
        return result;
    async_io_before_call(number, a);
    struct call_holds holds;
    bool is_holding = prepare(number, a) && other_call_hold(&holds, a);
    if (number == SYS_userfaultfd) /* a new mapping would lose what it has registered */
        swap_forbid();
    result = changes_mappings(number) ? change_mappings(number, a)
                                      : sys_call6(number, a[0], a[1], a[2], a[3], a[4], a[5]);
    if (is_holding)
        hold_end(&holds.hold);
    async_io_after_call(number, a, result);
    return as_libc_result(result);
}
