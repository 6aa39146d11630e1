/*
 * Linked to the real CUDA runtime. The runtime cannot start on the simulator, but by the time that
 * it calls cuInit it has looked up the driver's functions. This prints whose it has kept.
 */
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

int cudaFree(void *address);
__attribute__((visibility("default"))) void sim_on_init(void);

static int print_functions(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size, (void)unused;
    if (*object->dlpi_name && !strstr(object->dlpi_name, "libcudart"))
        return 0;
    for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum;
         part++) {
        void **words = (void **)((object->dlpi_addr + part->p_vaddr) & ~7UL);
        for (size_t i = 0;
             part->p_type == PT_LOAD && (part->p_flags & PF_W) && i < part->p_memsz / 8; i++) {
            Dl_info info;
            if (words[i] && dladdr(words[i], &info) && info.dli_saddr == words[i] &&
                strncmp(info.dli_sname, "cu", 2) == 0)
                printf("%s %s\n", info.dli_sname, strrchr(info.dli_fname, '/') + 1);
        }
    }
    return 0;
}

void sim_on_init(void)
{
    dl_iterate_phdr(print_functions, NULL);
}

int main(void)
{
    cudaFree(NULL);
    return 0;
}
