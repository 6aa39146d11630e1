#include "tools/doctor/frameworks/binary.h"

#include "setup/machine/elf.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* nvcc's container for kernels. NVIDIA does not document it; the tests check it on nvcc's output.
 */
#define FATBIN_MAGIC 0xba55ed50

struct fatbin_header {
    uint32_t magic;
    uint16_t version, header_bytes;
    uint64_t bytes;
};

struct fatbin_entry {
    uint16_t kind, version;
    uint32_t header_bytes;
    uint64_t bytes;
    uint32_t unused[3];
    uint32_t capability;
};

enum { FATBIN_PTX = 1, FATBIN_MACHINE_CODE = 2, FATBIN_ALIGNMENT = 8 };

/* A damaged file must not keep us reading. */
enum { MAX_DYNAMIC_ENTRIES = 1024, MAX_FATBIN_READS = 1 << 18 };

static void read_dynamic(const struct elf *elf, struct binary *binary)
{
    Elf64_Shdr dynamic;
    Elf64_Shdr strings;
    Elf64_Dyn entry;
    if (!elf_find_section(elf, ".dynamic", &dynamic) ||
        !elf_read_section(elf, dynamic.sh_link, &strings))
        return;
    for (size_t i = 0; i < MAX_DYNAMIC_ENTRIES &&
                       elf_read(elf, dynamic.sh_offset + i * sizeof entry, &entry, sizeof entry) &&
                       entry.d_tag != DT_NULL;
         i++) {
        uint64_t text = strings.sh_offset + entry.d_un.d_val;
        if (entry.d_tag == DT_SONAME) {
            elf_read_string(elf, text, binary->soname, SONAME_BYTES);
        } else if (entry.d_tag == DT_NEEDED && binary->needed_count < MAX_NEEDED) {
            elf_read_string(elf, text, binary->needed[binary->needed_count++], SONAME_BYTES);
        } else if (entry.d_tag == DT_RUNPATH || (entry.d_tag == DT_RPATH && !binary->is_runpath)) {
            elf_read_string(elf, text, binary->search_path, sizeof binary->search_path);
            binary->is_runpath = entry.d_tag == DT_RUNPATH;
        }
    }
}

bool binary_read(const char *path, struct binary *binary)
{
    struct elf elf;
    memset(binary, 0, sizeof *binary);
    if (elf_open(path, &elf) != ELF_NATIVE)
        return false;
    (void)snprintf(binary->path, sizeof binary->path, "%s", path);
    read_dynamic(&elf, binary);
    close(elf.fd);
    return true;
}

void architectures_add(struct architectures *list, struct architecture architecture)
{
    size_t place = 0;
    for (; place < list->count && list->each[place].capability <= architecture.capability; place++)
        if (list->each[place].capability == architecture.capability &&
            list->each[place].kind == architecture.kind)
            return;
    if (list->count == MAX_ARCHITECTURES)
        return;
    memmove(&list->each[place + 1], &list->each[place],
            (list->count++ - place) * sizeof architecture);
    list->each[place] = architecture;
}

static void read_fatbins(const struct elf *elf, const Elf64_Shdr *section,
                         struct architectures *list)
{
    uint64_t offset = section->sh_offset;
    uint64_t container_end = 0;
    for (int reads = 0; reads < MAX_FATBIN_READS; reads++) {
        union {
            struct fatbin_header header;
            struct fatbin_entry entry;
        } next;
        if (offset - section->sh_offset >= section->sh_size ||
            !elf_read(elf, offset, &next, sizeof next))
            return;
        if (offset < container_end) {
            bool is_ptx = next.entry.kind == FATBIN_PTX;
            if ((is_ptx || next.entry.kind == FATBIN_MACHINE_CODE) && next.entry.capability < 1000)
                architectures_add(list, (struct architecture){(int)next.entry.capability,
                                                              is_ptx ? CODE_PTX : CODE_MACHINE});
            offset += next.entry.header_bytes + next.entry.bytes;
        } else if (next.header.magic == FATBIN_MAGIC) {
            offset += next.header.header_bytes;
            container_end = offset + next.header.bytes;
        } else {
            offset += FATBIN_ALIGNMENT; /* the linker's padding */
        }
    }
}

void binary_architectures(const char *path, struct architectures *list)
{
    struct elf elf;
    Elf64_Shdr section;
    if (elf_open(path, &elf) != ELF_NATIVE)
        return;
    if (elf_find_section(&elf, ".nv_fatbin", &section))
        read_fatbins(&elf, &section, list);
    close(elf.fd);
}
