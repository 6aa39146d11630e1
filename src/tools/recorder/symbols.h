/* Names a native origin from its library's symbol tables. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/*
 * The function that a return address lies in, `offset` bytes past where the file is loaded. C++
 * names are demangled where the machine has libstdc++. Without a symbol, "+0x1f00".
 */
void symbol_at(const char *path, uint64_t offset, char *name, size_t room);
