/* What a child has left behind: its ending, its last words and its facts. */
#include "tools/doctor/child.h"

#include "base/sys.h"

#include <stdio.h>
#include <string.h>

enum { MAX_QUOTED = 300 };

struct text child_last_words(const struct child *child)
{
    struct text text = {0};
    const char *end = child->output + strlen(child->output);
    while (end > child->output && strchr(" \r\n", end[-1]))
        end--;
    const char *start = end;
    while (start > child->output && start[-1] != '\n')
        start--;
    text_add(&text, "%.*s", (int)min_u64((uint64_t)(end - start), MAX_QUOTED), start);
    return text;
}

struct text child_ending(const struct child *child)
{
    struct text text = {0};
    if (child->end == CHILD_EXITED)
        text_add(&text, "ended with status %d", child->code);
    else if (child->end == CHILD_KILLED)
        text_add(&text, "crashed (%s)", strsignal(child->code));
    else if (child->end == CHILD_HUNG)
        text_add(&text, "gave no answer in %d s", child->code);
    else
        text_add(&text, "could not be started (%s)", strerror(child->code));
    struct text words = child_last_words(child);
    if (*words.chars)
        text_add(&text, ": %s", words.chars);
    return text;
}

const char *child_next_fact(const struct child *child, const char *name, const char *previous)
{
    size_t length = strlen(name);
    const char *fact = previous ? previous + strlen(previous) + 1 : child->facts;
    for (; fact < child->facts + child->fact_bytes; fact += strlen(fact) + 1)
        if (strncmp(fact, name, length) == 0 && fact[length] == '=')
            return fact + length + 1;
    return NULL;
}

const char *child_fact(const struct child *child, const char *name)
{
    const char *last = NULL;
    for (const char *next; (next = child_next_fact(child, name, last));)
        last = next;
    return last;
}

void child_tell(const char *name, const char *format, ...)
{
    struct text value = {0};
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&value, format, arguments);
    va_end(arguments);
    dprintf(FACT_DESCRIPTOR, "%s=%s%c", name, value.chars, '\0');
}
