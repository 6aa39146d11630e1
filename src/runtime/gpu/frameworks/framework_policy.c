#include "runtime/gpu/frameworks/framework_policy.h"

#include "base/loader.h"
#include "base/sys.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_FRAMES = 32, JAX_FILLS_DOWNWARDS_FROM = 12 };

#define JAX_DEFAULT_FRACTION 0.75
#define PARTITIONING "--xla_gpu_enable_allocator_spatial_partitioning"

/* By a part of the library's path. A framework's allocator is off when `unless` is set so. */
static const struct known_library {
    const char *path;
    enum framework framework;
    const char *unless, *is;
} known_libraries[] = {
    {"/libc10_cuda", FRAMEWORK_PYTORCH, "PYTORCH_NO_CUDA_MEMORY_CACHING", NULL},
    {"/cupy_backends/cuda/api/", FRAMEWORK_CUPY, NULL, NULL},
    {"/cupy/cuda/", FRAMEWORK_CUPY, NULL, NULL},
    {"/libnccl", FRAMEWORK_NCCL, NULL, NULL},
    {"/libnvshmem", FRAMEWORK_NCCL, NULL, NULL},
    {"/libtensorflow", FRAMEWORK_TENSORFLOW, "TF_GPU_ALLOCATOR", "cuda_malloc"},
    {"/_pywrap_tensorflow", FRAMEWORK_TENSORFLOW, "TF_GPU_ALLOCATOR", "cuda_malloc"},
    {"/xla_cuda_plugin", FRAMEWORK_JAX, "XLA_PYTHON_CLIENT_ALLOCATOR", "platform"},
    {"/jaxlib/", FRAMEWORK_JAX, "XLA_PYTHON_CLIENT_ALLOCATOR", "platform"},
    {"/libcublas", FRAMEWORK_CUDA_LIBRARY, NULL, NULL},
    {"/libcudnn", FRAMEWORK_CUDA_LIBRARY, NULL, NULL},
    {"/libcufft", FRAMEWORK_CUDA_LIBRARY, NULL, NULL},
    {"/libcurand", FRAMEWORK_CUDA_LIBRARY, NULL, NULL},
    {"/libcusolver", FRAMEWORK_CUDA_LIBRARY, NULL, NULL},
    {"/libcusparse", FRAMEWORK_CUDA_LIBRARY, NULL, NULL},
};

static bool is_switched_off(const struct known_library *library)
{
    const char *value = library->unless ? getenv(library->unless) : NULL;
    return value && (!library->is || strcmp(value, library->is) == 0);
}

static _Atomic int jax_version = -1; /* 12 for 0.12, and 0 if it is not known */

/* Nothing that it asks of the driver tells the releases apart. */
static int read_jax_version(const char *plugin)
{
    char line[PATH_MAX];
    (void)snprintf(line, sizeof line, "%.*s/version.py", (int)(strrchr(plugin, '/') - plugin),
                   plugin);
    FILE *file = fopen(line, "re");
    int version = 0;
    while (file && !version && fgets(line, sizeof line, file)) {
        char *number = line + strcspn(line, "0123456789");
        if (strncmp(line, "_version = ", strlen("_version = ")) == 0) {
            long major = strtol(number, &number, 10);
            version = (int)(1000 * major + strtol(number + (*number == '.'), NULL, 10));
        }
    }
    if (file)
        (void)fclose(file);
    return version;
}

static enum framework framework_of(const struct known_library *library, const char *path)
{
    if (library->framework == FRAMEWORK_JAX && jax_version < 0)
        jax_version = read_jax_version(path);
    return is_switched_off(library) ? FRAMEWORK_NONE : library->framework;
}

/* Older PyTorch wheels have NCCL linked in. */
static bool has_nccl_frame(void *const *frames, int count)
{
    for (int i = 0; i < count; i++) {
        Dl_info info;
        if (dladdr(frames[i], &info) && info.dli_sname && strncmp(info.dli_sname, "nccl", 4) == 0)
            return true;
    }
    return false;
}

enum framework framework_identify(void)
{
    void *frames[MAX_FRAMES];
    int count = backtrace(frames, MAX_FRAMES);
    const char *ours = loaded_segment_at((const void *)framework_identify).path;
    for (int i = 0; i < count; i++) {
        const char *path = loaded_segment_at(frames[i]).path;
        if (path == ours || strstr(path, "/libcudart") || strstr(path, "/libcuda.so"))
            continue;
        /* Only the nearest caller counts: cuBLAS, called by PyTorch, does not retry. */
        for (size_t k = 0; k < COUNT_OF(known_libraries); k++)
            if (strstr(path, known_libraries[k].path))
                return framework_of(&known_libraries[k], path);
        return strstr(path, "/libtorch_cuda") && has_nccl_frame(frames + i, count - i)
                   ? FRAMEWORK_NCCL
                   : FRAMEWORK_NONE;
    }
    return FRAMEWORK_NONE;
}

bool framework_has_one_region(enum framework framework)
{
    const char *value = getenv("XLA_PYTHON_CLIENT_PREALLOCATE");
    return framework == FRAMEWORK_JAX &&
           !(value && (strcasecmp(value, "false") == 0 || strcmp(value, "0") == 0));
}

bool framework_fills_downwards(enum framework framework)
{
    const char *flags = getenv("XLA_FLAGS");
    bool is_partitioned =
        !flags || !(strcasestr(flags, PARTITIONING "=false") || strstr(flags, PARTITIONING "=0"));
    return framework_has_one_region(framework) && is_partitioned &&
           jax_version >= JAX_FILLS_DOWNWARDS_FROM;
}

double framework_fraction_of_total(void)
{
    const char *value = getenv("XLA_CLIENT_MEM_FRACTION");
    value = value ? value : getenv("XLA_PYTHON_CLIENT_MEM_FRACTION");
    double fraction = value ? strtod(value, NULL) : 0;
    return fraction > JAX_DEFAULT_FRACTION ? fraction : JAX_DEFAULT_FRACTION;
}

const void *const *framework_callers(void *room[CALLERS_KEPT])
{
    memset(room, 0, CALLERS_KEPT * sizeof *room);
    int count = backtrace(room, CALLERS_KEPT / 3 * 2); /* attribution may read a few past one */
    for (int i = 0; i < count; i++) {
        const char *library = loaded_segment_at(room[i]).path;
        if (!strstr(library, "/liboverspill") && !strstr(library, "/libcudart"))
            return (const void *const *)&room[i];
    }
    return NULL;
}
