#include "runtime/preload/callers.h"

#include "base/loader.h"

#include <stdatomic.h>
#include <stdint.h>

enum { MAX_EXEMPT = 16 };

/* `end` is set last, so a half-written entry matches nothing. */
static struct code {
    _Atomic uintptr_t start, end;
} exempt[MAX_EXEMPT], by_role[ROLES];
static atomic_uint exempt_count;

static void find(struct code *code, const void *address)
{
    struct loaded_segment segment = loaded_segment_at(address);
    code->start = segment.start;
    code->end = segment.start + segment.bytes;
}

static bool contains(const struct code *code, const void *address)
{
    return (uintptr_t)address < code->end && (uintptr_t)address >= code->start;
}

void callers_exempt(const void *code)
{
    if (!code || caller_is_exempt(code))
        return;
    unsigned index = exempt_count++;
    if (index < MAX_EXEMPT)
        find(&exempt[index], code);
}

bool caller_is_exempt(const void *return_address)
{
    for (unsigned i = 0; i < exempt_count && i < MAX_EXEMPT; i++)
        if (contains(&exempt[i], return_address))
            return true;
    return false;
}

void callers_note(enum caller_role role, const void *code)
{
    if (code && !caller_is(role, code))
        find(&by_role[role], code);
}

bool caller_is(enum caller_role role, const void *return_address)
{
    return contains(&by_role[role], return_address);
}
