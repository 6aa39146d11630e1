#include "base/procfs.h"

#include "base/sys.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>

/* strtoull is not safe in a signal handler. */
static uint64_t parse_number(const char **cursor, unsigned base)
{
    uint64_t value = 0;
    for (;; ++*cursor) {
        char c = **cursor;
        if (c >= '0' && c <= '9')
            value = value * base + (unsigned)(c - '0');
        else if (base == 16 && c >= 'a' && c <= 'f')
            value = value * base + (unsigned)(c - 'a' + 10);
        else
            return value;
    }
}

static const char *skip_blanks(const char *text)
{
    while (*text == ' ' || *text == '\t')
        text++;
    return text;
}

static const char *next_field(const char *text)
{
    while (*text && *text != ' ')
        text++;
    return skip_blanks(text);
}

const char *procfs_find_line(const char *text, const char *name)
{
    size_t length = strlen(name);
    while (strncmp(text, name, length) != 0) {
        text = strchr(text, '\n');
        if (!text++)
            return NULL;
    }
    return text;
}

uint64_t procfs_bytes(const char *text, const char *name)
{
    const char *line = procfs_find_line(text, name);
    if (!line)
        return 0;
    line = skip_blanks(line + strlen(name));
    return parse_number(&line, 10) * KIB;
}

bool procfs_residency(const char *status, struct residency *residency)
{
    const char *memory = procfs_find_line(status, "VmSize:");
    if (!memory)
        return false;
    residency->shared = procfs_bytes(memory, "RssShmem:");
    residency->file = procfs_bytes(memory, "RssFile:");
    residency->swapped = procfs_bytes(memory, "VmSwap:");
    residency->peak = procfs_bytes(memory, "VmHWM:");
    /* Derived from the total, which sandboxes that omit the breakdown still give. */
    residency->anonymous =
        sub_sat(procfs_bytes(memory, "VmRSS:"), residency->shared + residency->file);
    return true;
}

void procfs_read(const char *path, char *text, size_t room)
{
    long fd = SYS(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    long length = fd < 0 ? fd : SYS(SYS_read, fd, text, room - 1);
    text[length > 0 ? length : 0] = '\0';
    if (fd >= 0)
        SYS(SYS_close, fd);
}

void procfs_read_own(struct descriptor *file, const char *name, char *text, size_t room,
                     bool (*has_memory)(const char *text))
{
    char path[48];
    long length = 0;
    stpcpy(stpcpy(path, "/proc/self/"), name);
    if (file && procfs_open(file, path) == 0)
        length = DESCRIPTOR_CALL(file, SYS_pread64, text, room - 1, 0);
    text[length > 0 ? length : 0] = '\0';
    stpcpy(stpcpy(path, "/proc/thread-self/"), name);
    if (!has_memory(text))
        procfs_read(path, text, room);
}

bool procfs_status_has_memory(const char *status)
{
    return procfs_find_line(status, "VmSize:") != NULL;
}

bool procfs_statm_has_memory(const char *statm)
{
    return procfs_number(statm) > 0;
}

uint64_t procfs_number(const char *text)
{
    return parse_number(&text, 10);
}

enum stat_field { STAT_STATE = 3, STAT_MINOR_FAULTS = 10, STAT_THREADS = 20, STAT_HEAP_START = 47 };

/* The second field is the name, which may hold anything. Empty if the file was. */
static const char *stat_field(const char *stat, enum stat_field wanted)
{
    const char *field = strrchr(stat, ')');
    for (unsigned number = 2; field && number < wanted; number++)
        field = next_field(field);
    return field ? field : "";
}

int procfs_parent(const char *status)
{
    static const char key[] = "PPid:\t";
    const char *line = procfs_find_line(status, key);
    return line ? (int)procfs_number(line + strlen(key)) : 0;
}

uint64_t procfs_minor_faults(const char *stat)
{
    return procfs_number(stat_field(stat, STAT_MINOR_FAULTS));
}

enum { STAT_BYTES = 1024 };

/* A thread's id will do too. 0 is this process. */
static void read_stat(int pid, char stat[STAT_BYTES])
{
    char path[48] = "/proc/self";
    if (pid) {
        stpcpy(path, "/proc/");
        sys_append_number(path, (uint64_t)pid);
    }
    stpcpy(path + strlen(path), "/stat");
    procfs_read(path, stat, STAT_BYTES);
}

bool procfs_is_running(int pid)
{
    char stat[STAT_BYTES];
    read_stat(pid, stat);
    char state = *stat_field(stat, STAT_STATE);
    return state == 'Z' ? procfs_number(stat_field(stat, STAT_THREADS)) > 1 : !strchr("TtX", state);
}

bool procfs_thread_has_ended(int tid)
{
    char stat[STAT_BYTES];
    read_stat(tid, stat);
    return *stat ? strchr("ZX", *stat_field(stat, STAT_STATE)) != NULL
                 : SYS(SYS_kill, tid, 0) == -ESRCH;
}

struct thread_count procfs_threads(int pid)
{
    char stat[STAT_BYTES];
    read_stat(pid, stat);
    bool is_zombie = *stat_field(stat, STAT_STATE) == 'Z';
    unsigned threads = (unsigned)procfs_number(stat_field(stat, STAT_THREADS));
    return (struct thread_count){threads ? threads - is_zombie : UINT_MAX, is_zombie};
}

uintptr_t procfs_own_heap_start(void)
{
    char stat[STAT_BYTES];
    procfs_read("/proc/thread-self/stat", stat, sizeof stat);
    return procfs_number(stat_field(stat, STAT_HEAP_START));
}

void procfs_descriptor_target(int fd, char *target, size_t room)
{
    char link[48] = OWN_DESCRIPTORS;
    sys_append_number(link, (uint64_t)fd);
    long length = SYS(SYS_readlinkat, AT_FDCWD, link, target, room - 1);
    target[length > 0 ? length : 0] = '\0';
}

int procfs_open(struct descriptor *file, const char *path)
{
    if (descriptor_is_open(file))
        return 0;
    return descriptor_adopt(file, SYS(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC));
}

bool procfs_mapping(const char *line, struct mapping *mapping)
{
    mapping->start = parse_number(&line, 16);
    if (*line++ != '-')
        return false;
    mapping->end = parse_number(&line, 16);
    const char *permissions = skip_blanks(line);
    if (strlen(permissions) < 4)
        return false;
    mapping->writable = permissions[1] == 'w';
    mapping->executable = permissions[2] == 'x';
    mapping->shared = permissions[3] == 's';
    mapping->readable = permissions[0] == 'r';
    line = next_field(permissions);
    mapping->offset = parse_number(&line, 16);
    line = skip_blanks(line);
    mapping->device = parse_number(&line, 16) << 32;
    line += *line == ':';
    mapping->device |= parse_number(&line, 16);
    line = skip_blanks(line);
    mapping->inode = parse_number(&line, 10);
    mapping->path = skip_blanks(line);
    return true;
}

uint64_t procfs_mapping_limit(void)
{
    enum { USUAL_LIMIT = 65530 };
    static _Atomic uint64_t limit;
    char text[32];
    if (!limit) {
        procfs_read("/proc/sys/vm/max_map_count", text, sizeof text);
        limit = *text ? procfs_number(text) : USUAL_LIMIT;
    }
    return limit;
}

bool procfs_each_line(struct descriptor *file, line_visitor *visit, void *context)
{
    char buffer[8192];
    return procfs_each_line_through(file, buffer, sizeof buffer, visit, context);
}

bool procfs_each_line_through(struct descriptor *file, char *buffer, size_t room,
                              line_visitor *visit, void *context)
{
    size_t kept = 0;
    bool overlong = false;
    bool has_skipped = false;
    for (uint64_t offset = 0;;) {
        long got = DESCRIPTOR_CALL(file, SYS_pread64, buffer + kept, room - kept, offset);
        if (got <= 0)
            return got == 0 && !has_skipped;
        offset += (uint64_t)got;
        char *line = buffer;
        char *end = buffer + kept + got;
        for (char *newline; (newline = memchr(line, '\n', (size_t)(end - line)));
             line = newline + 1) {
            *newline = '\0';
            if (!overlong)
                visit(line, context);
            overlong = false;
        }
        kept = (size_t)(end - line);
        if (kept == room) {
            kept = 0;
            overlong = has_skipped = true;
        }
        memmove(buffer, line, kept);
    }
}
