#include "base/libc.h"

#include "base/sys.h"

#include <dlfcn.h>
#include <stdatomic.h>

dlsym_function libc_dlsym(void)
{
    static _Atomic dlsym_function found;
    /* Every x86-64 glibc has this version, and the later one is the same function. */
    if (!found)
        found = (dlsym_function)dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
    CHECK(found);
    return found;
}
