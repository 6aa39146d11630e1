#include "preload/callers.h"

#include <link.h>
#include <stdatomic.h>
#include <stdint.h>

enum { MAX_EXEMPT = 16 };

/* `end` is set last, so a half-written entry matches nothing. */
static struct {
    _Atomic uintptr_t start, end;
} exempt[MAX_EXEMPT];
static atomic_uint exempt_count;

static int exempt_segment(struct dl_phdr_info *object, size_t size, void *code)
{
    (void)size;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type != PT_LOAD || (uintptr_t)code - start >= segment->p_memsz)
            continue;
        unsigned index = exempt_count++;
        if (index < MAX_EXEMPT) {
            exempt[index].start = start;
            exempt[index].end = start + segment->p_memsz;
        }
        return 1;
    }
    return 0;
}

void callers_exempt(const void *code)
{
    if (code && !caller_is_exempt(code))
        dl_iterate_phdr(exempt_segment, (void *)code);
}

bool caller_is_exempt(const void *return_address)
{
    for (unsigned i = 0; i < exempt_count && i < MAX_EXEMPT; i++)
        if ((uintptr_t)return_address < exempt[i].end &&
            (uintptr_t)return_address >= exempt[i].start)
            return true;
    return false;
}
