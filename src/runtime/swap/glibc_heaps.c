#include "runtime/swap/glibc_heaps.h"

#include "runtime/swap/swap.h"

#include <sys/uio.h>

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

static struct heap {
    uintptr_t start, end;
} heaps[MAX_HEAPS + 1];
static size_t count;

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

/* By a system call, since outside a pause the heap can go at any moment. */
static bool read_header(uintptr_t start, bool (*can_read)(uintptr_t), struct heap_header *header)
{
    struct iovec here = {header, sizeof *header};
    struct iovec there = {(void *)start, sizeof *header};
    return can_read(start) && SYS(SYS_process_vm_readv, SYS(SYS_gettid), &here, 1, &there, 1, 0) ==
                                  (long)sizeof *header;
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

static void add(uintptr_t start, uintptr_t end)
{
    size_t at = count++;
    for (; at > 0 && heaps[at - 1].start > start; at--)
        heaps[at] = heaps[at - 1];
    heaps[at] = (struct heap){start, end};
}

void glibc_heaps_find(bool (*can_read)(uintptr_t address))
{
    static uintptr_t main_start;
    main_start = main_start ? main_start : round_up(procfs_own_heap_start(), PAGE_BYTES);
    count = 0;
    if (main_start)
        add(main_start, (uintptr_t)SYS(SYS_brk, 0) / PAGE_BYTES * PAGE_BYTES);
    for (size_t i = 0; i < MAX_HEAPS; i++) {
        uintptr_t start = candidates[i];
        struct heap_header header;
        if (start && read_header(start, can_read, &header) && is_heap(start, &header))
            add(start + PAGE_BYTES, start + header.writable); /* the header stays readable */
        else if (start)
            candidates[i] = 0;
    }
}

bool glibc_heaps_first(uintptr_t start, uintptr_t end, struct range *part)
{
    for (const struct heap *heap = heaps; heap < heaps + count && heap->start < end; heap++) {
        struct range found = {max_u64(heap->start, start), min_u64(heap->end, end),
                              .kind = RANGE_HEAP};
        if (found.start < found.end) {
            *part = found;
            return true;
        }
    }
    return false;
}
