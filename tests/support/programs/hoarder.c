/* Holds known amounts from known functions, for a record to find. */
#include "support/programs/program.h"

#include <dlfcn.h>
#include <sys/mman.h>

static void *keep(void *block, size_t bytes)
{
    REQUIRE(block && block != MAP_FAILED);
    return memset(block, 1, bytes);
}

__attribute__((noinline)) static void *load_images(void)
{
    return keep(malloc(96 * MIB), 96 * MIB);
}

__attribute__((noinline)) static void *map_labels(void)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS;
    return keep(mmap(NULL, 48 * MIB, PROT_READ | PROT_WRITE, flags, -1, 0), 48 * MIB);
}

__attribute__((noinline)) static void *build_index(void *(*operator_new)(size_t))
{
    return keep(operator_new(24 * MIB), 24 * MIB);
}

static void hoard(void)
{
    static void *volatile blocks[3];
    blocks[0] = load_images();
    blocks[1] = map_labels();
    blocks[2] = build_index(dlsym(dlopen("libstdc++.so.6", RTLD_NOW), "_Znwm"));
    REQUIRE(blocks[0] != blocks[2]);
}

static void hoard_and_wait(void)
{
    hoard();
    pause();
}

MAIN(CASE(hoard), CASE(hoard_and_wait))
