#include "runtime/attribution/native_frames.h"

#include "base/procfs.h"
#include "base/sys.h"

#include <string.h>

/* Generated code would otherwise have us read the list of mappings without end. */
enum { MAX_SEARCHES = 512, MAX_FORWARDER_WORDS = 6 };

struct search {
    const void *const *addresses;
    unsigned count, found; /* `found` is the first that lies in code, or `count` */
    struct origin_facts *facts;
    uint64_t inode;
    uintptr_t base;
};

static void search_line(const char *line, void *context)
{
    struct search *search = context;
    struct mapping mapping;
    if (!procfs_mapping(line, &mapping) || !mapping.inode)
        return;
    if (mapping.inode != search->inode)
        search->base = mapping.start;
    search->inode = mapping.inode;
    for (unsigned i = 0; mapping.executable && i < search->found; i++) {
        uintptr_t address = (uintptr_t)search->addresses[i];
        if (address < mapping.start || address >= mapping.end)
            continue;
        search->found = i;
        if (search->facts) {
            char *library = search->facts->texts[ORIGIN_LIBRARY];
            *stpncpy(library, mapping.path, MAX_ORIGIN_TEXT - 1) = '\0';
            search->facts->position = address - search->base;
        }
    }
}

static void search_mappings(struct search *search)
{
    static char buffer[8 * KIB]; /* the thread's stack may be tiny */
    static struct descriptor maps;
    static unsigned searches;
    search->found = search->count;
    if (searches == MAX_SEARCHES || procfs_open(&maps, "/proc/self/maps") != 0)
        return;
    searches++;
    procfs_each_line_through(&maps, buffer, sizeof buffer, search_line, search);
    descriptor_close(&maps);
}

void native_describe(const void *address, struct origin_facts *facts)
{
    search_mappings(&(struct search){.addresses = &address, .count = 1, .facts = facts});
}

unsigned native_words_to_caller(const void *const *frame, const struct origin_facts *facts)
{
    const char *library = facts->texts[ORIGIN_LIBRARY];
    if (!strstr(library, "/libstdc++") && !strstr(library, "/libc++"))
        return 0;
    struct search search = {.addresses = frame + 1, .count = MAX_FORWARDER_WORDS};
    search_mappings(&search);
    return search.found < search.count ? search.found + 1 : 0;
}
