#include "tools/launcher/process.h"

#include "setup/machine/files.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Once a process's first thread has ended, only the others' files show its memory. */
static void note_thread(int tid, void *found)
{
    struct process_reading *reading = found;
    if (procfs_thread_has_ended(reading->thread))
        reading->thread = tid;
}

struct process_reading process_read(int pid)
{
    struct process_reading reading = {
        .life = ALIVE, .thread = pid, .status = process_file_text(pid, "status")};
    if (!*reading.status) {
        reading.life = kill(pid, 0) != 0 && errno == ESRCH ? ENDED : UNKNOWN;
    } else if (procfs_residency(reading.status, &reading.residency)) {
        return reading;
    } else if (strstr(reading.status, "\nThreads:\t1\n")) {
        reading.life = ENDED;
    } else {
        process_each_thread(pid, note_thread, &reading);
        reading.status = process_file_text(reading.thread, "status");
        reading.life = procfs_residency(reading.status, &reading.residency) ? ALIVE : ENDING;
    }
    return reading;
}

bool process_has_ended(int pid)
{
    enum life life = process_read(pid).life;
    return life == ENDED || life == ENDING;
}

struct process_note process_describe(int pid, const char *status)
{
    static const char name[] = "Name:\t";
    struct process_note note = {.pid = pid, .is_first = procfs_parent(status) == getpid()};
    const char *line = strncmp(status, name, strlen(name)) == 0 ? status + strlen(name) : "";
    (void)snprintf(note.label, sizeof note.label, "process %d (%.*s)", pid,
                   (int)strcspn(line, "\n"), line);
    return note;
}
