/* cuGetProcAddress. */
#include "simulator/driver/state.h"

#include <string.h>

/* Stands for a later signature of a known function, which nobody may substitute. */
static CUresult from_the_future(void)
{
    return CUDA_ERROR_NOT_SUPPORTED;
}

/* For what a real runtime insists on finding, and the simulator lacks. */
static CUresult missing(void)
{
    return CUDA_ERROR_NOT_SUPPORTED;
}

static const struct entry {
    const char *name;
    int version;
    bool per_thread;
    void *function;
} entries[] = {
#define X(symbol, name, version, suffix, parameters)                                               \
    {#name, version, sizeof #suffix > 1, (void *)symbol},
    SIM_CALLS(X)
#undef X
        {"cuMemAlloc", 2000, false, (void *)missing}, /* the 32-bit interface */
    {"cuMemAlloc", 14000, false, (void *)from_the_future},
    /* cuda.h ties the choice of variant to the flag alone. */
    {"cuMemcpyHtoD", 3020, true, (void *)cuMemcpyHtoD_v2_ptds},
    {"cuGetExportTable", 3000, false, (void *)missing},
};

CUresult cuGetProcAddress_v2(const char *name, void **function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *status)
{
    REQUIRE(name && function && flags <= 2 && version <= (int)setting("SIM_VERSION", 13000),
            CUDA_ERROR_INVALID_VALUE);
    const struct entry *best = NULL;
    for (const struct entry *e = entries; e < entries + sizeof entries / sizeof *e; e++) {
        if (strcmp(e->name, name) == 0 && e->version <= version &&
            (!e->per_thread || flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM) &&
            (!best || e->version >= best->version))
            best = e;
    }
    *function = best ? best->function : NULL;
    if (status)
        *status = best ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags)
{
    CUresult result = cuGetProcAddress_v2(name, function, version, flags, NULL);
    return result == CUDA_SUCCESS && !*function ? CUDA_ERROR_NOT_FOUND : result;
}
