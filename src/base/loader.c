#include "base/loader.h"

#include "base/sys.h"

#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>

dlsym_function libc_dlsym(void)
{
    static _Atomic dlsym_function found;
    if (!found)
        found = (dlsym_function)dlvsym(RTLD_NEXT, "dlsym", ARCH_DLSYM_VERSION);
    CHECK(found);
    return found;
}

struct search {
    uintptr_t address;
    struct loaded_segment found;
};

static int search_object(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    struct search *search = context;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *header = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + header->p_vaddr;
        if (header->p_type == PT_LOAD && search->address - start < header->p_memsz) {
            search->found = (struct loaded_segment){start, header->p_memsz, object->dlpi_name};
            return 1;
        }
    }
    return 0;
}

struct loaded_segment loaded_segment_at(const void *address)
{
    struct search search = {(uintptr_t)address, {.path = ""}};
    dl_iterate_phdr(search_object, &search);
    return search.found;
}
