/* As in TensorFlow: a library that exports the driver's names, and loads it at the first call. */
#include <dlfcn.h>

__attribute__((visibility("default"))) int cuInit(unsigned flags);

int cuInit(unsigned flags)
{
    int (*real)(unsigned) = (int (*)(unsigned))dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuInit");
    return real(flags);
}

__attribute__((visibility("default"))) int start(void);

int start(void)
{
    int (*volatile exported)(unsigned) = cuInit; /* whichever definition comes first */
    return exported(0);
}
