/*
 * PyTorch's caching allocator tells its profiler of every tensor that it gives out or takes back,
 * whether or not anyone is profiling. That call crosses from one library to another, so it can be
 * wrapped, and no hook is needed in Python.
 */
#include "base/loader.h"
#include "base/sys.h"
#include "runtime/gpu/cache/refusals.h"
#include "runtime/gpu/cache/torch.h"
#include "runtime/gpu/placement.h"

#include <dlfcn.h>

/* c10::reportMemoryUsageToProfiler(void *, long, size_t, size_t, c10::Device) */
#define REPORT_SYMBOL "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"

enum { TORCH_CUDA = 1 };

struct torch_device {
    int8_t type, index;
};

typedef void report_function(void *address, int64_t change, size_t live, size_t reserved,
                             struct torch_device device);

EXPORT report_function report_memory_usage __asm__(REPORT_SYMBOL);

/* PyTorch's libraries are loaded locally, so the real one is found only from the caller's. */
static report_function *find_real(const void *caller)
{
    Dl_info place;
    void *found = libc_dlsym()(RTLD_NEXT, REPORT_SYMBOL);
    void *library =
        !found && dladdr(caller, &place) ? dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    found = library ? libc_dlsym()(library, REPORT_SYMBOL) : found;
    dlerror();
    return found == (void *)report_memory_usage ? NULL : (report_function *)found;
}

void report_memory_usage(void *address, int64_t change, size_t live, size_t reserved,
                         struct torch_device device)
{
    static report_function *_Atomic real;
    static atomic_bool sought;
    if (!sought) {
        real = find_real(__builtin_return_address(0));
        sought = true;
    }
    struct device *ours =
        device.type == TORCH_CUDA && placement_is_active() ? device_get(device.index) : NULL;
    if (ours)
        torch_note_tensor(ours, (uintptr_t)address, change, live, reserved);
    if (ours && change > 0)
        refusals_end_request();
    if (real)
        real(address, change, live, reserved, device);
}
