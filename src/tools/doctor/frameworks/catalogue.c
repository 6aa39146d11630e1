#include "tools/doctor/frameworks/catalogue.h"

#include "base/sys.h"

#include <stdio.h>
#include <string.h>

#define BIT(library) (1U << (library))
#define XLA_LIBRARIES                                                                              \
    (BIT(CUDART) | BIT(CUBLAS) | BIT(CUFFT) | BIT(CUSOLVER) | BIT(CUSPARSE) | BIT(CUDNN))

const struct framework frameworks[] = {
    {"torch",
     "pytorch",
     "PyTorch",
     {"torch/lib/libtorch_cuda*.so", "torch/lib/libcaffe2_gpu.so", "torch/lib/libtorch.so"},
     .how_to_install = "pytorch.org/get-started lists the builds"},
    {"tensorflow",
     "tensorflow",
     "TensorFlow",
     {"tensorflow*/libtensorflow_framework.so*", "tensorflow*/libtensorflow_cc.so*",
      "tensorflow*/python/_pywrap_tensorflow_internal.so"},
     .opens = XLA_LIBRARIES,
     .how_to_install = "tensorflow.org/install/source#gpu lists each release's CUDA; from 2.14 "
                       "on, pip install 'tensorflow[and-cuda]' brings it along"},
    {"jax",
     "jax",
     "JAX",
     {"jax_plugins/xla_cuda*/xla_cuda_plugin.so", "jaxlib/xla_extension.so"},
     .opens = XLA_LIBRARIES,
     .compiles_kernels = true,
     .how_to_install = "pip install 'jax[cuda12]' or 'jax[cuda13]' brings CUDA along"},
    {"cupy",
     "cupy",
     "CuPy",
     {"cupy_backends/cuda/api/runtime.*so", "cupy/cuda/runtime.*so"},
     .opens = BIT(NVRTC) | BIT(CUBLAS),
     .compiles_kernels = true,
     .how_to_install = "each CUDA has its own package, such as cupy-cuda12x"},
    {"onnxruntime",
     "onnxruntime",
     "ONNX Runtime",
     {"onnxruntime/capi/libonnxruntime_providers_cuda.so"},
     .how_to_install = "the package is onnxruntime-gpu, and its preload_dlls() finds a CUDA from "
                       "pip"},
    {"mxnet",
     "mxnet",
     "MXNet",
     {"mxnet/libmxnet.so"},
     .how_to_install = "each CUDA has its own package, such as mxnet-cu112"},
    {"caffe", "caffe", "Caffe", {"caffe/_caffe*.so"}, .how_to_install = "Caffe has to be rebuilt"},
};

const size_t framework_count = COUNT_OF(frameworks);

static const char *const stems[] = {
    [CUDART] = "libcudart",
    [CUBLAS] = "libcublas",
    [CUFFT] = "libcufft",
    [CUSOLVER] = "libcusolver",
    [CUSPARSE] = "libcusparse",
    [NVRTC] = "libnvrtc",
    [CUDNN] = "libcudnn",
    "libcurand",
    "libcufile",
    "libcupti",
    "libnccl",
    "libnvJitLink",
    "libnvToolsExt",
    "libnvshmem",
};

/* Each holds until the next. A NULL ending is the release's own number, as in libcublas.so.9.0. */
static const struct release {
    struct version from;
    int least_driver;
    struct version least_capability;
    const char *endings[CUDNN];
} releases[] = {
    {{1, 0}, 0, {0, 0}, {NULL}},
    {{8, 0}, 367, {2, 0}, {NULL}},
    {{9, 0}, 384, {3, 0}, {NULL}},
    {{9, 1}, 390, {3, 0}, {NULL}},
    {{9, 2}, 396, {3, 0}, {NULL}},
    {{10, 0}, 410, {3, 0}, {NULL}},
    {{10, 1}, 418, {3, 0}, {NULL, "10", "10", "10", "10", NULL}},
    {{10, 2}, 440, {3, 0}, {NULL, "10", "10", "10", "10", NULL}},
    {{11, 0}, 450, {3, 5}, {"11.0", "11", "10", "10", "11", NULL}},
    {{11, 1}, 450, {3, 5}, {"11.0", "11", "10", "11", "11", NULL}},
    {{11, 2}, 450, {3, 5}, {"11.0", "11", "10", "11", "11", "11.2"}},
    {{12, 0}, 525, {5, 0}, {"12", "12", "11", "11", "12", "12"}},
    {{13, 0}, 580, {7, 5}, {"13", "13", "12", "12", "12", "13"}},
};

/* NULL for one that is newer than the table. */
static const struct release *release_of(struct version cuda)
{
    const struct release *release = &releases[COUNT_OF(releases) - 1];
    if (cuda.major < 1 || cuda.major > release->from.major)
        return NULL;
    while (version_before(cuda, release->from))
        release--;
    return release;
}

bool cuda_soname(enum cuda_library library, struct version version, char soname[SONAME_BYTES])
{
    const struct release *release = release_of(version);
    if (library == CUDNN)
        (void)snprintf(soname, SONAME_BYTES, "%s.so.%d", stems[library], version.major);
    else if (release && release->endings[library])
        (void)snprintf(soname, SONAME_BYTES, "%s.so.%s", stems[library], release->endings[library]);
    else
        (void)snprintf(soname, SONAME_BYTES, "%s.so.%d.%d", stems[library], VERSION_PARTS(version));
    return library == CUDNN ? version.major != 0 : release != NULL;
}

bool is_cuda_library(const char *soname)
{
    for (size_t i = 0; i < COUNT_OF(stems); i++)
        if (strncmp(soname, stems[i], strlen(stems[i])) == 0)
            return true;
    return false;
}

int cuda_least_driver(struct version cuda)
{
    return release_of(cuda) ? release_of(cuda)->least_driver : 0;
}

struct version cuda_least_capability(struct version cuda)
{
    return release_of(cuda) ? release_of(cuda)->least_capability : (struct version){0};
}
