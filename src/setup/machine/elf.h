/* Reads an x86-64 ELF file without loading it. The file may be damaged in any way. */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>

struct elf {
    int fd; /* for the caller to close */
    Elf64_Ehdr header;
};

bool elf_open(const char *path, struct elf *elf);
bool elf_read(const struct elf *elf, uint64_t offset, void *to, size_t bytes);
void elf_read_string(const struct elf *elf, uint64_t offset, char *to, size_t room);
bool elf_read_section(const struct elf *elf, unsigned index, Elf64_Shdr *section);
bool elf_find_section(const struct elf *elf, const char *wanted, Elf64_Shdr *section);
