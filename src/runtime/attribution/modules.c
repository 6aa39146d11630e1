#include "runtime/attribution/modules.h"

#include "base/hash.h"
#include "base/sys.h"

#include <string.h>

enum { SLOTS = 1 << 15, PROBES = 16, DEEPEST = 32 };

static struct named {
    const void *module, *type, *parent;
    char name[40];
} * table;

/* Its own slot, or else the one that it would take. */
static struct named *slot_for(const void *module)
{
    uint64_t first = hash_mix(0, (uintptr_t)module);
    for (uint64_t probe = 0; probe < PROBES; probe++) {
        struct named *slot = &table[(first + probe) % SLOTS];
        if (!slot->module || slot->module == module)
            return slot;
    }
    return &table[first % SLOTS];
}

void modules_name(const void *module, const void *type, const void *parent, const char *name)
{
    table = table ? table : sys_table(SLOTS * sizeof *table);
    if (!table)
        return;
    struct named *slot = slot_for(module);
    *slot = (struct named){module, type, parent, ""};
    memcpy(slot->name, name, strnlen(name, sizeof slot->name - 1));
}

void modules_path(const void *module, const void *type, char *path, size_t room)
{
    size_t start = room - 1;
    path[start] = '\0';
    for (int depth = 0; table && depth < DEEPEST; depth++) {
        const struct named *slot = slot_for(module);
        size_t length = strlen(slot->name);
        /* Another type means that the module has gone, and this one has its address. */
        if (slot->module != module || (depth == 0 && slot->type != type) || length >= start)
            break;
        if (depth > 0)
            path[--start] = '.';
        start -= length;
        memcpy(path + start, slot->name, length);
        module = slot->parent;
    }
    memmove(path, path + start, room - start);
}
