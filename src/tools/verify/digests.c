#include "tools/verify/digests.h"

#include "setup/text/say.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { READ_BYTES = 1 << 16 };

static void *checked(void *block)
{
    if (!block)
        fail("out of memory");
    return block;
}

static struct digested_process *note_process(struct digests *digests, const char *name)
{
    for (size_t i = 0; i < digests->process_count; i++)
        if (strcmp(digests->processes[i].name, name) == 0)
            return &digests->processes[i];
    digests->processes = checked(
        reallocarray(digests->processes, digests->process_count + 1, sizeof *digests->processes));
    digests->processes[digests->process_count] =
        (struct digested_process){.name = checked(strdup(name))};
    return &digests->processes[digests->process_count++];
}

static void add_line(struct digests *digests, const char *line)
{
    char *rest = checked(strdup(line));
    char *process = strsep(&rest, "\t");
    const char *step = strsep(&rest, "\t");
    const char *name = strsep(&rest, "\t");
    if (!step)
        note_process(digests, process);
    if (!step || !rest) {
        free(process);
        return;
    }
    if (digests->count == digests->room) {
        digests->room = 2 * digests->room + 1024;
        digests->each = checked(reallocarray(digests->each, digests->room, sizeof *digests->each));
    }
    digests->each[digests->count] = (struct digest){process, name, rest, strtoull(step, NULL, 10)};
    note_process(digests, process)->has_finished =
        !digest_is_tensor(&digests->each[digests->count++]);
}

void digests_read(struct digests *digests, int fd)
{
    static char buffer[READ_BYTES];
    for (ssize_t length; (length = pread(fd, buffer, sizeof buffer, digests->offset)) > 0;) {
        char *line = buffer;
        for (char *end; (end = memchr(line, '\n', (size_t)(buffer + length - line)));
             line = end + 1) {
            *end = '\0';
            add_line(digests, line);
        }
        if (line == buffer && length < READ_BYTES)
            return;
        digests->offset += line == buffer ? length : line - buffer;
    }
}

void digests_destroy(struct digests *digests)
{
    for (size_t i = 0; i < digests->count; i++)
        free(digests->each[i].process);
    for (size_t i = 0; i < digests->process_count; i++)
        free(digests->processes[i].name);
    free(digests->each);
    free(digests->processes);
}

bool digest_is_unread(const struct digest *digest)
{
    return strcmp(digest->value, "unread") == 0;
}

const struct digest *digests_next(const struct digests *digests, const char *process, size_t *index)
{
    while (*index < digests->count) {
        const struct digest *digest = &digests->each[(*index)++];
        if (digest_is_tensor(digest) && strcmp(digest->process, process) == 0)
            return digest;
    }
    return NULL;
}
