/* Reads an ELF file without loading it. The file may be damaged in any way. */
#pragma once

#include "arch/arch.h"

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>

struct elf {
    int fd; /* for the caller to close */
    Elf64_Ehdr header;
};

enum elf_kind { ELF_NONE, ELF_FOREIGN, ELF_NATIVE };

/* Leaves it open only if it is ELF_NATIVE: made for this processor. */
enum elf_kind elf_open(const char *path, struct elf *elf);
bool elf_read(const struct elf *elf, uint64_t offset, void *to, size_t bytes);
void elf_read_string(const struct elf *elf, uint64_t offset, char *to, size_t room);
/* The first segment of a type, such as PT_LOAD. 1 if found, 0 if not, -1 if the table is damaged.
 */
int elf_find_segment(const struct elf *elf, uint32_t type, Elf64_Phdr *segment);
bool elf_read_section(const struct elf *elf, unsigned index, Elf64_Shdr *section);
bool elf_find_section(const struct elf *elf, const char *wanted, Elf64_Shdr *section);
