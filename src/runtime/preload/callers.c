#include "runtime/preload/callers.h"

#include "base/loader.h"

#include <stdatomic.h>
#include <stdint.h>

enum { MAX_EXEMPT = 16 };

/* `end` is set last, so a half-written entry matches nothing. */
static struct {
    _Atomic uintptr_t start, end;
} exempt[MAX_EXEMPT];
static atomic_uint exempt_count;

void callers_exempt(const void *code)
{
    if (!code || caller_is_exempt(code))
        return;
    struct loaded_segment segment = loaded_segment_at(code);
    unsigned index = exempt_count++;
    if (index < MAX_EXEMPT) {
        exempt[index].start = segment.start;
        exempt[index].end = segment.start + segment.bytes;
    }
}

bool caller_is_exempt(const void *return_address)
{
    for (unsigned i = 0; i < exempt_count && i < MAX_EXEMPT; i++)
        if ((uintptr_t)return_address < exempt[i].end &&
            (uintptr_t)return_address >= exempt[i].start)
            return true;
    return false;
}
