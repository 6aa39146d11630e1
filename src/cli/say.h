/* Messages to the user: one line each, on stderr. */
#pragma once

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

__attribute__((format(printf, 1, 2))) void say(const char *format, ...);

/* Says it and exits with `status`. */
__attribute__((format(printf, 2, 3))) _Noreturn void fail_with(int status, const char *format, ...);

#define fail(...) fail_with(125, __VA_ARGS__)
