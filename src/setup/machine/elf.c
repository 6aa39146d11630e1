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

bool elf_open(const char *path, struct elf *elf)
{
    elf->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (elf->fd < 0)
        return false;
    if (elf_read(elf, 0, &elf->header, sizeof elf->header) &&
        memcmp(elf->header.e_ident, ELFMAG, SELFMAG) == 0 &&
        elf->header.e_ident[EI_CLASS] == ELFCLASS64 && elf->header.e_machine == EM_X86_64)
        return true;
    close(elf->fd);
    return false;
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
