#include "runtime/preload/mappers.h"

#include "base/hash.h"
#include "base/loader.h"
#include "base/symbols.h"
#include "runtime/preload/callers.h"

/* More would take long to search, and bring all of it into memory. */
#define MAX_SEARCHED_BYTES (2 * MIB)

#define PYTHON_ARENA_BYTES MIB

enum verdict { PURGES_ITSELF, MAY_PURGE_ITSELF, PURGES_THROUGH_LIBC, VERDICTS = 4 };

static enum verdict judge(const void *caller)
{
    struct loaded_segment code = loaded_segment_at(caller);
    struct symbol_table table;
    bool has_table = symbol_table_at(caller, &table);
    /* Go maps through libc when it is linked with C, but purges by itself, and relies on zeros. */
    if (!code.bytes || (has_table && symbol_table_find(&table, "_cgo_topofstack")))
        return PURGES_ITSELF;
    if (code.bytes <= MAX_SEARCHED_BYTES)
        return arch_code_makes_call((const char *)code.start, code.bytes, SYS_madvise)
                   ? PURGES_ITSELF
                   : PURGES_THROUGH_LIBC;
    return has_table && symbol_table_imports(&table, "madvise") ? PURGES_THROUGH_LIBC
                                                                : MAY_PURGE_ITSELF;
}

enum mapper mapper_of(const void *caller, size_t bytes, bool of_file)
{
    static _Atomic uintptr_t verdicts[256]; /* each with its caller in the higher bits */
    if (caller_is(ROLE_DRIVER, caller) || caller_is(ROLE_MALLOC_AHEAD, caller))
        return MAPPER_UNTRUSTED;
    if (caller_is(ROLE_INTERPRETER, caller))
        return bytes <= PYTHON_ARENA_BYTES ? MAPPER_INTERPRETER : MAPPER_TRUSTED;
    if (caller_is(ROLE_MALLOC, caller)) /* it holds its own lock, which the loader may want */
        return MAPPER_TRUSTED;
    _Atomic uintptr_t *slot = &verdicts[hash_mix(0, (uintptr_t)caller) % COUNT_OF(verdicts)];
    uintptr_t verdict = *slot;
    if (verdict / VERDICTS != (uintptr_t)caller)
        *slot = verdict = (uintptr_t)caller * VERDICTS + judge(caller);
    /* Purging is what allocators do, and they do not map files. */
    return verdict % VERDICTS >= (of_file ? MAY_PURGE_ITSELF : PURGES_THROUGH_LIBC)
               ? MAPPER_TRUSTED
               : MAPPER_UNTRUSTED;
}
