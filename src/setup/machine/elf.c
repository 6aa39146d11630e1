#include "setup/machine/elf.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

bool elf_read(const struct elf *elf, uint64_t offset, void *to, size_t bytes)
{
    return pread(elf->fd, to, bytes, (off_t)offset) == (ssize_t)bytes;
}

void elf_read_string(const struct elf *elf, uint64_t offset, char *to, size_t room)
{
    ssize_t count = pread(elf->fd, to, room - 1, (off_t)offset);
    to[count > 0 ? count : 0] = '\0';
}

enum elf_kind elf_open(const char *path, struct elf *elf)
{
    elf->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (elf->fd < 0)
        return ELF_NONE;
    const Elf64_Ehdr *header = &elf->header;
    bool is_elf = elf_read(elf, 0, &elf->header, sizeof *header) &&
                  memcmp(header->e_ident, ELFMAG, SELFMAG) == 0;
    if (is_elf && header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_machine == ARCH_ELF_MACHINE)
        return ELF_NATIVE;
    close(elf->fd);
    return is_elf ? ELF_FOREIGN : ELF_NONE;
}

int elf_find_segment(const struct elf *elf, uint32_t type, Elf64_Phdr *segment)
{
    for (size_t i = 0; i < elf->header.e_phnum; i++) {
        if (!elf_read(elf, elf->header.e_phoff + i * sizeof *segment, segment, sizeof *segment))
            return -1;
        if (segment->p_type == type)
            return 1;
    }
    return 0;
}

bool elf_read_section(const struct elf *elf, unsigned index, Elf64_Shdr *section)
{
    return index < elf->header.e_shnum &&
           elf_read(elf, elf->header.e_shoff + index * sizeof *section, section, sizeof *section);
}

bool elf_find_section(const struct elf *elf, const char *wanted, Elf64_Shdr *section)
{
    Elf64_Shdr names;
    if (!elf_read_section(elf, elf->header.e_shstrndx, &names))
        return false;
    for (unsigned i = 0; elf_read_section(elf, i, section); i++) {
        char name[32];
        elf_read_string(elf, names.sh_offset + section->sh_name, name, sizeof name);
        if (strcmp(name, wanted) == 0)
            return true;
    }
    return false;
}
