#include "tools/recorder/symbols.h"

#include "base/sys.h"
#include "setup/machine/elf.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SYMBOLS_AT_ONCE = 2048, MAX_SYMBOLS = 1 << 23 };

static uint64_t load_address(const struct elf *elf)
{
    Elf64_Phdr segment;
    return elf_find_segment(elf, PT_LOAD, &segment) > 0 ? segment.p_vaddr / PAGE_BYTES * PAGE_BYTES
                                                        : 0;
}

static bool search(const struct elf *elf, const char *table_name, uint64_t address, char *name,
                   size_t room)
{
    Elf64_Shdr table;
    Elf64_Shdr strings;
    Elf64_Sym symbols[SYMBOLS_AT_ONCE];
    if (!elf_find_section(elf, table_name, &table) ||
        !elf_read_section(elf, table.sh_link, &strings))
        return false;
    uint64_t total = min_u64(table.sh_size / sizeof *symbols, MAX_SYMBOLS);
    for (uint64_t first = 0; first < total; first += SYMBOLS_AT_ONCE) {
        size_t count = min_u64(total - first, SYMBOLS_AT_ONCE);
        if (!elf_read(elf, table.sh_offset + first * sizeof *symbols, symbols,
                      count * sizeof *symbols))
            return false;
        for (const Elf64_Sym *symbol = symbols; symbol < symbols + count; symbol++)
            if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
                address - symbol->st_value < symbol->st_size) {
                elf_read_string(elf, strings.sh_offset + symbol->st_name, name, room);
                return true;
            }
    }
    return false;
}

/* For the caller to free; or NULL. */
static char *demangle(const char *name)
{
    static void *library;
    char *(*function)(const char *, char *, size_t *, int *) = NULL;
    if (strncmp(name, "_Z", 2) != 0)
        return NULL;
    library = library ? library : dlopen("libstdc++.so.6", RTLD_LAZY);
    if (library)
        function = (__typeof__(function))dlsym(library, "__cxa_demangle");
    return function ? function(name, NULL, NULL, NULL) : NULL;
}

void symbol_at(const char *path, uint64_t offset, char *name, size_t room)
{
    char found[2048];
    struct elf elf;
    (void)snprintf(name, room, "+0x%" PRIx64, offset);
    if (elf_open(path, &elf) != ELF_NATIVE)
        return;
    uint64_t call = load_address(&elf) + offset - 1;
    if (search(&elf, ".symtab", call, found, sizeof found) ||
        search(&elf, ".dynsym", call, found, sizeof found)) {
        char *readable = demangle(found);
        (void)snprintf(name, room, "%s", readable ? readable : found);
        free(readable);
    }
    close(elf.fd);
}
