/* Finds a command's file, and checks that the dynamic loader will preload our library into it. */
#include "tools/launcher/preflight.h"

#include "setup/machine/elf.h"
#include "setup/text/say.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { MAX_INTERPRETERS = 5, SCRIPT_LINE_BYTES = 256 };

static int check_executable(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return errno;
    if (S_ISDIR(status.st_mode))
        return EISDIR;
    return S_ISREG(status.st_mode) && access(path, X_OK) == 0 ? 0 : EACCES;
}

static int search_path(const char *name, char path[PATH_MAX])
{
    if (strchr(name, '/')) {
        (void)snprintf(path, PATH_MAX, "%s", name);
        return check_executable(path);
    }
    const char *folders = getenv("PATH");
    if (!folders)
        folders = "/bin:/usr/bin";
    for (int error = ENOENT;; folders++) {
        int length = (int)strcspn(folders, ":");
        (void)snprintf(path, PATH_MAX, "%.*s/%s", length ? length : 1, length ? folders : ".",
                       name);
        int found = check_executable(path);
        if (found == 0)
            return 0;
        if (found == EACCES && access(path, F_OK) == 0)
            error = EACCES;
        folders += length;
        if (!*folders)
            return error;
    }
}

static const char *elf_obstacle(const char *path)
{
    struct elf elf;
    enum elf_kind kind = elf_open(path, &elf);
    if (kind != ELF_NATIVE)
        return kind == ELF_FOREIGN ? "is not an " ARCH_NAME " program" : NULL;
    Elf64_Phdr interpreter;
    char loader[PATH_MAX] = "";
    int found = elf_find_segment(&elf, PT_INTERP, &interpreter);
    if (found > 0)
        elf_read_string(&elf, interpreter.p_offset, loader, sizeof loader);
    close(elf.fd);
    if (found) /* or the file is damaged, which exec will say */
        return strstr(loader, "ld-musl") ? "is built for musl and not for glibc" : NULL;
    /* The dynamic loader has no loader of its own, yet honours LD_PRELOAD. */
    return strstr(path, "/ld-") ? NULL : "is statically linked";
}

/* The loader ignores LD_PRELOAD in a program that gains privileges. */
static const char *privilege_obstacle(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return NULL;
    if ((status.st_mode & S_ISUID) && status.st_uid != getuid())
        return "is setuid";
    if ((status.st_mode & S_ISGID) && status.st_gid != getgid())
        return "is setgid";
    if (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0)
        return "has file capabilities";
    return NULL;
}

/* Returns whether `path` is a script, and if so replaces it with its interpreter. */
static bool check_one(char path[PATH_MAX])
{
    char start[SCRIPT_LINE_BYTES + 1] = "";
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool is_script =
        fd >= 0 && read(fd, start, SCRIPT_LINE_BYTES) > 0 && strncmp(start, "#!", 2) == 0;
    if (fd >= 0)
        close(fd);
    const char *obstacle = is_script ? NULL : privilege_obstacle(path);
    if (!obstacle)
        obstacle = elf_obstacle(path);
    if (obstacle)
        fail("'%s' %s, so Overspill cannot be loaded into it; put 'overspill run' directly in "
             "front of a dynamically linked program that needs no privileges",
             path, obstacle);
    if (!is_script)
        return false;

    char *interpreter = start + 2 + strspn(start + 2, " \t");
    interpreter[strcspn(interpreter, " \t\n")] = '\0';
    int error = *interpreter ? check_executable(interpreter) : 0;
    if (error && strchr(interpreter, '\r'))
        fail_with(EXIT_NOT_FOUND, "cannot run '%s': it has Windows line endings", path);
    if (error)
        fail_with(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN,
                  "cannot run '%s': its interpreter '%s': %s", path, interpreter, strerror(error));
    (void)snprintf(path, PATH_MAX, "%s", interpreter);
    return true;
}

const char *program_find(char **command)
{
    static char path[PATH_MAX];
    int error = search_path(command[0], path);
    if (error == ENOENT || error == ENOTDIR)
        fail_with(EXIT_NOT_FOUND, "cannot run '%s': command not found", command[0]);
    if (error)
        fail_with(EXIT_CANNOT_RUN, "cannot run '%s': %s", command[0], strerror(error));

    char loaded[PATH_MAX];
    memcpy(loaded, path, sizeof loaded);
    for (int depth = 0; depth < MAX_INTERPRETERS && check_one(loaded); depth++)
        continue;
    return path;
}
