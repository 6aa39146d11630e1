/* Reading /proc without allocating. */
#pragma once

#include "base/descriptor.h"

#include <stddef.h>
#include <stdint.h>

/* Resident bytes of one process, by kind. */
struct residency {
    uint64_t anonymous, shared, file, peak;
    uint64_t swapped;
};

/* The line of `text` that starts with `name`, or NULL. */
const char *procfs_find_line(const char *text, const char *name);

/* The bytes in a "Name:  123 kB" line of `text`, or 0. `name` includes its colon. */
uint64_t procfs_bytes(const char *text, const char *name);

/* Parses /proc/PID/status. False for a process that has no memory left. */
bool procfs_residency(const char *status, struct residency *residency);

/* The parent's id in /proc/PID/status, or 0. */
int procfs_parent(const char *status);

struct thread_count {
    unsigned living; /* UINT_MAX if it cannot be read */
    bool first_has_ended;
};

/* 0 is this process. */
struct thread_count procfs_threads(int pid);
bool procfs_thread_has_ended(int tid);

/* Where the memory of brk and sbrk begins; 0 if that cannot be read. */
uintptr_t procfs_own_heap_start(void);

/* The start of a small file, as a string; empty if it cannot be read. */
void procfs_read(const char *path, char *text, size_t room);

/*
 * The same for a file of this process's, such as "status". It is kept open in `file`, unless that
 * is NULL. Once the first thread has ended, its files show no memory: `has_memory` tells.
 */
void procfs_read_own(struct descriptor *file, const char *name, char *text, size_t room,
                     bool (*has_memory)(const char *text));
bool procfs_status_has_memory(const char *status);
bool procfs_statm_has_memory(const char *statm);

/* From /proc/PID/stat. */
uint64_t procfs_minor_faults(const char *stat);

/* False for a process that is stopped, or has gone. */
bool procfs_is_running(int pid);

/* The decimal number at the start of `text`, or 0. */
uint64_t procfs_number(const char *text);

/* Opens `path` if `file` is not open yet. */
int procfs_open(struct descriptor *file, const char *path);

/* /proc/self is empty once the first thread has ended. */
#define OWN_MAPS "/proc/thread-self/maps"

#define OWN_DESCRIPTORS "/proc/thread-self/fd/"

/* What one of this process's descriptors leads to, cut to fit; empty if that cannot be read. */
void procfs_descriptor_target(int fd, char *target, size_t room);

/* One line of /proc/PID/maps, or the first line of an entry in smaps. */
struct mapping {
    uintptr_t start, end;
    bool readable, writable, executable, shared;
    uint64_t offset, device, inode;
    const char *path; /* within the line; empty for anonymous memory */
};

bool procfs_mapping(const char *line, struct mapping *mapping);

/* vm.max_map_count, as it was at the first call. */
uint64_t procfs_mapping_limit(void);

typedef void line_visitor(const char *line, void *context);

/*
 * Calls `visit` with each line of `file`, from its start. Overlong lines are skipped.
 * False if it has missed any.
 */
bool procfs_each_line(struct descriptor *file, line_visitor *visit, void *context);
bool procfs_each_line_through(struct descriptor *file, char *buffer, size_t room,
                              line_visitor *visit, void *context);
