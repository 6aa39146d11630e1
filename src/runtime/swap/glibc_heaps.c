#include "runtime/swap/glibc_heaps.h"

#include "runtime/swap/found.h"
#include "runtime/swap/swap.h"

/* Threads get heaps of up to this size, at multiples of it. Each begins with this header. */
#define HEAP_BYTES (64 * MIB)

struct heap_header {
    uintptr_t arena; /* lies just after the header of the arena's first heap */
    uintptr_t previous;
    size_t used, writable;
};

enum { MAX_HEAPS = 4096, MAX_PROBES = 16, LONGEST_HEADER = 64 };

/* Where small blocks have been seen: a hash set, from which the survey removes what is no heap. */
static _Atomic uintptr_t candidates[MAX_HEAPS];

void swap_note_small_block(const void *block)
{
    uintptr_t start = (uintptr_t)block / HEAP_BYTES * HEAP_BYTES;
    for (size_t probe = 0; probe < MAX_PROBES; probe++) {
        _Atomic uintptr_t *slot = &candidates[(start / HEAP_BYTES + probe) % MAX_HEAPS];
        uintptr_t found = *slot;
        if (found == start || (!found && atomic_compare_exchange_strong(slot, &found, start)))
            return;
    }
}

static bool is_heap(uintptr_t start, const struct heap_header *header)
{
    uintptr_t offset = header->arena % HEAP_BYTES;
    return offset >= sizeof *header && offset <= LONGEST_HEADER &&
           (header->arena - offset == start) == !header->previous &&
           header->previous % HEAP_BYTES == 0 && header->used <= header->writable &&
           header->writable <= HEAP_BYTES && header->writable > 0 &&
           header->writable % PAGE_BYTES == 0;
}

void glibc_heaps_find(bool (*can_read)(uintptr_t address))
{
    static uintptr_t main_start;
    main_start = main_start ? main_start : round_up(procfs_own_heap_start(), PAGE_BYTES);
    if (main_start)
        found_add(main_start, (uintptr_t)SYS(SYS_brk, 0) / PAGE_BYTES * PAGE_BYTES, RANGE_HEAP);
    for (size_t i = 0; i < MAX_HEAPS; i++) {
        uintptr_t start = candidates[i];
        struct heap_header header;
        if (start && can_read(start) && found_peek(start, &header, sizeof header) &&
            is_heap(start, &header)) /* the header stays readable */
            found_add(start + PAGE_BYTES, start + header.writable, RANGE_HEAP);
        else if (start)
            candidates[i] = 0;
    }
}
