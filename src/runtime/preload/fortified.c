/* The forms that _FORTIFY_SOURCE calls. libc's own would go on to the kernel past our wrappers. */
#include "runtime/preload/wrap.h"

#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): glibc's names
_Noreturn void __chk_fail(void);

#define WRAP_CHECKED(type, name, parameters, overflows, call)                                      \
    EXPORT type __##name##_chk parameters;                                                         \
    type __##name##_chk parameters                                                                 \
    {                                                                                              \
        if (overflows)                                                                             \
            __chk_fail();                                                                          \
        return call;                                                                               \
    }

WRAP_CHECKED(ssize_t, read, (int fd, void *buffer, size_t bytes, size_t room), bytes > room,
             read(fd, buffer, bytes))
WRAP_CHECKED(ssize_t, pread, (int fd, void *buffer, size_t bytes, off_t offset, size_t room),
             bytes > room, pread(fd, buffer, bytes, offset))
WRAP_CHECKED(ssize_t, pread64, (int fd, void *buffer, size_t bytes, off_t offset, size_t room),
             bytes > room, pread64(fd, buffer, bytes, offset))
WRAP_CHECKED(ssize_t, recv, (int fd, void *buffer, size_t bytes, size_t room, int flags),
             bytes > room, recv(fd, buffer, bytes, flags))
WRAP_CHECKED(ssize_t, recvfrom,
             (int fd, void *buffer, size_t bytes, size_t room, int flags, struct sockaddr *address,
              socklen_t *length),
             bytes > room, recvfrom(fd, buffer, bytes, flags, address, length))
WRAP_CHECKED(size_t, fread, (void *buffer, size_t room, size_t size, size_t count, FILE *file),
             (size && count > room / size), fread(buffer, size, count, file))
WRAP_CHECKED(size_t, fread_unlocked,
             (void *buffer, size_t room, size_t size, size_t count, FILE *file),
             (size && count > room / size), (fread_unlocked)(buffer, size, count, file))
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
