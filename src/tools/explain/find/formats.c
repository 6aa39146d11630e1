#include "tools/explain/find/formats.h"

#include "base/sys.h"

// clang-format off
#define NUMBER "\\d{1,24}+ (?:,\\d{3}){0,6}+ (?:\\.\\d{1,9}+)?+"
#define UNIT "(?:[KMGTPE]i?B|bytes|B)"
#define SIZE(name) "(?<" #name ">" NUMBER UNIT ")"
#define SHORT_SIZE(name) "(?<" #name ">" NUMBER "(?:(?-i)[KMGT]i?)?)"
#define BYTES(name) "(?<" #name ">" NUMBER UNIT "?)"
#define VERSION(name) "(?<" #name ">\\d{1,5}(?:\\.\\d{1,4}){0,3})"
#define SHAPE "(?<shape>[\\d,]{1,47})"
#define CUDA_LIBRARY "(?:cu(?:da|dnn|blas|fft|rand|solver|sparse|pti)|nccl|nvrtc|nvJitLink)"
#define SO_FILE(name) "(?<" #name ">lib" CUDA_LIBRARY "\\w{0,16}\\.so(?:\\.\\d{1,3}){0,3})"

/* Tracebacks quote code, and code mentions errors. */
#define CODE "^[^A-Za-z\\n]*+(?:if|elif|raise|except|assert|return)\\b|^\\s*+#"
#define HARMLESS "Warning|" CODE "|Error: *\\d+\\.\\d+(?:[, ]|$)"
#define PEER_DIED                                                                                  \
    "(?:ChildFailed|CalledProcess|ProcessExited|ProcessRaised|BrokenPipe|ConnectionReset|EOF|"     \
    "DistBackend|DistNetwork)E|(?:closed|reset) by |DataLoader worker \\(pid|NCCL"
#define EXCEPTION "(?:\\w(?:Error|Exception)(?::|\\s*$)|^\\s*Exception:)"
/* Saves trying a slow line pattern on prose. */
#define AS_SPELT(key) key, "(?-i)(?<=" key ")"

/* PyTorch 2.1 spelt it "capacty". */
#define PYTORCH_FIGURES                                                                            \
    SIZE(capacity) "total capacity | total capaci?ty of" SIZE(capacity) "|"                        \
    SIZE(allocated) "(?:already allocated|is allocated by PyTorch) |"                              \
    SIZE(free) "(?:is)? free |" SIZE(reserved) "reserved in total |"                               \
    SIZE(idle) "(?:cached|is reserved by PyTorch but) |" SIZE(allowed) "allowed |"                 \
    "this process has" SIZE(process) "|"                                                           \
    /* In a container the job does not know its own id; a lone process must be the job. */         \
    "(?<=free\\.) Process \\d+ has" SIZE(process) "memory in use\\. (?!Process|Including)"

#define KUBERNETES_LIMIT "\"?: \\{? (?:(?!requests).){0,80}? memory\"?:\"?" SHORT_SIZE(ram)

#define NO_REASON                                                                                  \
    "The log does not say who killed it. 'dmesg -T | grep -i oom', 'sacct' or 'kubectl describe "  \
    "pod' shows whether it was for memory, and the limit."
#define LIBRARY_IS_VAGUE                                                                           \
    "A full GPU and mismatched CUDA libraries both give this error, and the log shows neither. "   \
    "Watch nvidia-smi during a run, and check the versions with 'overspill doctor'."
#define BUS_ERROR_IS_VAGUE                                                                         \
    "A truncated mapped file gives a bus error too. Watch 'df -h /dev/shm' during a run."
#define FIND_THE_KERNEL                                                                            \
    "Run once on the CPU, or with CUDA_LAUNCH_BLOCKING=1, to see the line at fault. Check that "   \
    "labels and token ids are below the number of classes or embeddings."
#define KERNEL_FAILED                                                                              \
    .meaning = "A kernel of a CUDA library failed.", .missing = LIBRARY_IS_VAGUE,                  \
    .fix = "If this was the first step, the GPU is probably newer than the framework's CUDA: "     \
    "install a newer build. If not: " FIND_THE_KERNEL
#define KV_CACHE_IS_SHORT                                                                          \
    .unless = CODE, .meaning = "The weights leave too little for vLLM's KV cache.",                \
    .fix = "Raise vLLM's gpu_memory_utilization, or lower max_model_len."
#define TOO_OLD_FOR_JAX                                                                            \
    .framework = "jax", .meaning = "A CUDA library that loaded is older than this JAX needs.",     \
    .fix = "Take the system's CUDA off LD_LIBRARY_PATH, and let pip install 'jax[cuda12]' or "     \
    "'jax[cuda13]' bring its own."
#define WRONG_RELEASE                                                                              \
    .meaning = "The {wanted} that loaded is not of the release that the framework needs.",         \
    .fix = "Take it off LD_LIBRARY_PATH, remove any link that renames another release, and "       \
    "install the right one."
#define TOOLKIT_IS_OLD                                                                             \
    .meaning = "The CUDA toolkit does not know this GPU.",                                         \
    .fix = "Install a CUDA toolkit, or a build of the framework, that supports the GPU."
#define REBUILD_FOR_CARD "Install a build of the framework and its extensions made for this GPU."
#define UPDATE_DRIVER "Update the NVIDIA driver, or install a build for an older CUDA."
#define INSTALL_LIBRARY                                                                            \
    "Install the CUDA or cuDNN release that provides {wanted} and put it on the library path, or " \
    "install a build of the framework for the release that you have."

#define CLUE(...) {ROLE_CLUE, TROUBLE_UNCLEAR, .key = __VA_ARGS__}
#define PROGRESS(...) {ROLE_PROGRESS, TROUBLE_UNCLEAR, .key = __VA_ARGS__}
#define ENTRY(role, trouble, ...) {ROLE_##role, TROUBLE_##trouble, .key = __VA_ARGS__}

const struct format formats[] = {
    /* PyTorch */
    ENTRY(FAILURE, DEVICE, "out of memory. Tried to allocate", "(?:more than)?" SIZE(requested),
          .details = PYTORCH_FIGURES, .framework = "pytorch"),
    ENTRY(FAILURE, DEVICE, "would exceed allowed memory", .framework = "pytorch",
          .details = "Currently allocated:" SIZE(allocated) "| Requested:" SIZE(requested)
                     "| Device limit:" SIZE(capacity) "| to CUDA\\):" SIZE(free)),
    ENTRY(SYMPTOM, DEVICE, "OutOfMemoryError:",
          "(?<=torch\\..{17}|torch\\.cuda\\..{17}) | Allocation on device",
          .unless = CODE, .framework = "pytorch"),
    ENTRY(FAILURE, DEVICE, "No available memory for the cache blocks", KV_CACHE_IS_SHORT),
    ENTRY(FAILURE, DEVICE, "that can be stored in KV cache (", "\\d", KV_CACHE_IS_SHORT),
    ENTRY(FAILURE, DEVICE, "KV cache is needed, which is larger", KV_CACHE_IS_SHORT),
    ENTRY(FAILURE, DEVICE_TAKEN, "Free memory on device",
          "(?:cuda:\\d{1,2})? \\(" NUMBER "/" SIZE(capacity) "\\) on startup is less",
          .fix = "Lower vLLM's gpu_memory_utilization to the share that is free."),
    ENTRY(FAILURE, DEVICE, "MPS backend out of memory", .framework = "pytorch",
          .details = "MPS allocated:" SIZE(allocated) "| max allowed:" SIZE(capacity)
                     "| Tried to allocate" SIZE(requested)),
    ENTRY(FAILURE, DEVICE, "Invalid buffer size:", SIZE(requested), .framework = "pytorch"),
    ENTRY(FAILURE, DEVICE, "cuda runtime error (2)", .unless = CODE),
    ENTRY(FAILURE, DEVICE, "error=2 : out of memory", .framework = "pytorch"),
    ENTRY(FAILURE, HOST, "DefaultCPUAllocator:", "can't allocate | not enough",
          .details = "tried to allocate" BYTES(requested), .framework = "pytorch"),
    ENTRY(FAILURE, HOST, "Torch: not enough memory", .details = "allocate (?!0GB)" SIZE(requested),
          .framework = "pytorch"),
    ENTRY(FAILURE, UNSPILLABLE_HOST, "unable to mmap",
          BYTES(requested) "from file <(?!/torch_) .{0,300}? Cannot allocate memory",
          .framework = "pytorch",
          .meaning = "The kernel refused to map a file that is larger than the memory it may "
          "promise.",
          .fix = "Check 'ulimit -v' and vm.overcommit_memory, or save the checkpoint in shards."),
    ENTRY(EXCEPTION, HOST, "is killed by signal: Killed", .framework = "pytorch",
          .meaning = "A DataLoader worker was killed, as the kernel does when RAM runs out.",
          .missing = NO_REASON),
    ENTRY(FAILURE, SHARED_MEMORY, "is killed by signal: Bus error", .framework = "pytorch"),
    ENTRY(FAILURE, SHARED_MEMORY, "bus error encountered in worker", .framework = "pytorch"),
    ENTRY(FAILURE, SHARED_MEMORY, "unable to write to file </torch_", .framework = "pytorch"),
    ENTRY(FAILURE, SHARED_MEMORY, "unable to resize file </torch_", .framework = "pytorch"),
    ENTRY(FAILURE, SHARED_MEMORY, "unable to allocate shared memory", .framework = "pytorch"),
    ENTRY(SYMPTOM, SHARED_MEMORY, "unable to open shared memory object",
          "<.{0,80}?> in read-write mode (?!:(?:Too many|Permission|File exists))",
          .framework = "pytorch",
          .missing = "Too many open files give this error too. Compare 'df -h /dev/shm' during a "
          "run, and raise 'ulimit -n'."),
    ENTRY(EXCEPTION, OTHER, "is killed by signal:", "Segm | Abort | Float | Illegal",
          .framework = "pytorch", .meaning = "A DataLoader worker crashed.",
          .fix = "Run with num_workers=0 to see where."),
    ENTRY(WARNING, VERSION, "with CUDA capability", "(?<found>sm_\\d{2,3}) is not compatible",
          .framework = "pytorch", .meaning = "This PyTorch has no code for the GPU, an {found}.",
          .fix = REBUILD_FOR_CARD),
    ENTRY(FAILURE, VERSION, "driver on your system is too old", .framework = "pytorch",
          .meaning = "The driver is older than this PyTorch needs.", .fix = UPDATE_DRIVER),
    ENTRY(FAILURE, VERSION, "cuDNN version", "incompatibility | mismatch",
          .meaning = "The cuDNN that loaded is not the one that the framework was built with.",
          .fix = "Take the other cuDNN off LD_LIBRARY_PATH."),
    ENTRY(FAILURE, VERSION, "The detected CUDA version (",
          VERSION(found) "\\) mismatches [^(]{0,60} \\(" VERSION(wanted), .framework = "pytorch",
          .meaning = "The CUDA toolkit is {found}, but PyTorch was built with {wanted}.",
          .fix = "Point CUDA_HOME at a CUDA {wanted} toolkit."),
    ENTRY(FAILURE, VERSION, "compiled with different CUDA", "(?:major)? versions",
          .meaning = "PyTorch and an extension were built for different CUDA releases.",
          .fix = "Reinstall both together, for one CUDA release."),
    ENTRY(FAILURE, VERSION, "Torch not compiled with CUDA", .unless = CODE,
          .framework = "pytorch", .meaning = "This is a CPU build of PyTorch.",
          .fix = "Install a CUDA build."),

    /* TensorFlow and XLA */
    ENTRY(FAILURE, DEVICE, "OOM when allocating tensor",
          "(?:with|of) shape (?:\\[" SHAPE "? \\])?+ (?:and type (?<type>half|double|bool|"
          "[a-z]{1,8}?\\d{1,3}|float))?+"
          "(?! .{0,80}? allocator (?:cpu|mklcpu|\\w{3,4}_host))", .framework = "tensorflow"),
    ENTRY(FAILURE, HOST, "OOM when allocating tensor",
          "with shape \\[" SHAPE "\\] and type (?<type>\\w{1,12}?) on/ .{0,80}? allocator (?:cpu|"
          "mklcpu|\\w{3,4}_host)",
          .framework = "tensorflow"),
    ENTRY(SYMPTOM, DEVICE, "ran out of memory trying to allocate",
          SIZE(requested) "(?! \\.? The caller | with freed_by)",
          .unless = "cpu\\)|_host_bfc\\)"),
    ENTRY(WARNING, DEVICE, "failed to allocate",
          NUMBER "[KMGT]?i?B? \\( (?<requested>" SIZE(refused) ") \\) from device"),
    ENTRY(SYMPTOM, HOST, "Allocator (", "(?:cpu|mklcpu) \\) ran out of memory trying to allocate"
          SIZE(requested)),
    ENTRY(SYMPTOM, DEVICE, "Dst tensor is not initialized", .framework = "tensorflow"),
    ENTRY(SYMPTOM, DEVICE, "ResourceExhaustedError",
          ":? (?:\\{\\{.{0,120}?\\}\\})? failed to allocate memory"),
    ENTRY(SYMPTOM, UNSPILLABLE_HOST, "could not allocate pinned host",
          "(?:memory)? (?:of size:" BYTES(requested) ")?",
          .meaning = "The driver could not pin more RAM."),
    ENTRY(FAILURE, DEVICE, "Out of memory while trying to allocate", BYTES(requested)),
    ENTRY(FAILURE, DEVICE, "EXHAUSTED: Out of memory allocating", SIZE(requested)),
    ENTRY(FAILURE, DEVICE, "Failed to allocate request for",
          "(?:" NUMBER UNIT "\\()?" SIZE(requested)),
    ENTRY(FAILURE, DEVICE, "Attempting to", "(?:allocate|reserve)" SHORT_SIZE(requested)
          ".{0,40}? That was not possible\\. There are" SHORT_SIZE(free)),
    ENTRY(FAILURE, DEVICE, "Ran out of memory in memory space hbm",
          .details = "Used" SHORT_SIZE(used) "of" SHORT_SIZE(capacity)),
    ENTRY(FAILURE, VERSION, "Loaded runtime CuDNN library:",
          VERSION(found) ".{0,40}? but source was compiled with:?" VERSION(wanted),
          .meaning = "cuDNN {found} was loaded, but the framework was built with {wanted}.",
          .fix = "Install cuDNN {wanted}, and take the other one off the library path."),
    ENTRY(WARNING, VERSION, "Could not load dynamic library",
          "'(?:" SO_FILE(wanted) "|(?<wanted>cu\\w{1,20}\\.dll))", .framework = "tensorflow",
          .meaning = "The framework needs {wanted}, and cannot find it.", .fix = INSTALL_LIBRARY),
    /* JAX falls back to the CPU, unless it was told to use the GPU. */
    ENTRY(FAILURE, VERSION, "but JAX was built against", .line = "Error:", TOO_OLD_FOR_JAX),
    ENTRY(WARNING, VERSION, "but JAX was built against", TOO_OLD_FOR_JAX),
    ENTRY(FAILURE, VERSION, "issues with CUDA components", .line = "Error:", TOO_OLD_FOR_JAX),
    ENTRY(WARNING, VERSION, "issues with CUDA components", TOO_OLD_FOR_JAX),
    ENTRY(FAILURE, VERSION, "Mismatched PJRT plugin", .line = "Error:", .framework = "jax",
          .meaning = "jaxlib and its plugin come from different releases.",
          .fix = "Reinstall jax, jaxlib and the plugin together."),
    ENTRY(FAILURE, VERSION, "possibly insufficient driver version:", .fix = UPDATE_DRIVER,
          .meaning = "cuDNN could not start, and TensorFlow suspects the driver.",
          .missing = "A nearly full GPU gives this message too; nvidia-smi would show that."),
    ENTRY(SYMPTOM, VERSION, "DNN library is not found", .meaning = "No usable cuDNN was found.",
          .fix = "Install the cuDNN release that this build needs."),
    ENTRY(FAILURE, VERSION, "does not match DSO version",
          .meaning = "The driver's kernel module and its library differ.", .fix = "Reboot."),
    ENTRY(SYMPTOM, MAYBE_DEVICE, "Failed to get convolution algorithm",
          .missing = LIBRARY_IS_VAGUE),
    ENTRY(SYMPTOM, MAYBE_DEVICE, "DNN library initialization failed", .missing = LIBRARY_IS_VAGUE),
    ENTRY(SYMPTOM, MAYBE_DEVICE, "Blas ", "x?[SD]?GEM[MV] (?:Batched)? launch failed",
          .missing = LIBRARY_IS_VAGUE),
    CLUE("Total memory:", SIZE(capacity) "Free memory:" SIZE(initial)),
    CLUE("deviceMemorySize:", SIZE(capacity)),
    CLUE("device:GPU:", "\\d{1,2} with" SIZE(limit) "memory"),
    CLUE("Limit:", BYTES(limit) "InUse:" BYTES(allocated)),

    /* Caffe and Caffe2 */
    ENTRY(FAILURE, DEVICE, "== cudaSuccess", "\\(2 vs\\.? 0\\)", .framework = "caffe"),
    ENTRY(FAILURE, DEVICE, "== cudaSuccess", "\\. 2 vs 0", .framework = "caffe2"),
    ENTRY(FAILURE, HOST, "host allocation of size", "(?:-\\d+ |" BYTES(requested) ") failed",
          .framework = "caffe"),
    ENTRY(FAILURE, OTHER, "blob size exceeds INT_MAX", .framework = "caffe",
          .meaning = "A blob has more than 2^31 - 1 values, which no amount of memory allows.",
          .fix = "Lower batch_size or the input size."),
    ENTRY(FAILURE, VERSION, "cuDNN compiled (",
          VERSION(wanted) "\\) and runtime \\(" VERSION(found), .framework = "caffe2",
          .meaning = "cuDNN {found} was loaded, but Caffe2 was built with {wanted}.",
          .fix = "Take the other cuDNN off LD_LIBRARY_PATH."),
    CLUE("output data size:", "(?<shape>\\d{1,9}(?:,\\d{1,9}){3})"),
    CLUE("Top shape:", "\\d{1,40} \\( (?<shape>\\d{1,18}) \\)"),

    /* MXNet, Paddle, ONNX Runtime, CuPy */
    ENTRY(FAILURE, DEVICE, "cudaMalloc", "(?:retry)? failed: out of memory",
          .details = "CUDA\\d buffer of size" BYTES(requested)),
    ENTRY(FAILURE, DEVICE, "Memory allocation failed out of", .line = "pooled_storage_manager",
          .framework = "mxnet"),
    ENTRY(FAILURE, HOST, "Failed to allocate CPU Memory"),
    ENTRY(FAILURE, DEVICE, "Out of memory error on GPU", .framework = "paddle",
          .details = "Cannot allocate" SIZE(requested) "|" SIZE(used) "memory has been allocated"
                     "| available memory is only" SIZE(free)),
    ENTRY(FAILURE, VERSION, "Cannot load cudnn shared library", .framework = "paddle",
          .meaning = "No usable cuDNN was found.",
          .fix = "Install the cuDNN release that this build needs, with libcudnn.so on the library "
          "path."),
    ENTRY(WARNING, VERSION, "Paddle is compiled with CUDNN",
          VERSION(wanted) ", but CUDNN version in your machine is" VERSION(found),
          .framework = "paddle", .fix = "Install cuDNN {wanted}, and take the other one off the "
          "library path.",
          .meaning = "cuDNN {found} was loaded, but Paddle was built with {wanted}."),
    ENTRY(FAILURE, HOST, "Fail to alloc memory of", BYTES(requested), .framework = "paddle"),
    ENTRY(FAILURE, DEVICE, "Failed to allocate memory for requested buffer of size",
          BYTES(requested), .framework = "onnxruntime"),
    ENTRY(FAILURE, DEVICE, "Available memory of",
          BYTES(free) "is smaller than requested bytes of" BYTES(requested),
          .framework = "onnxruntime"),
    ENTRY(FAILURE, DEVICE, "Out of memory allocating",
          SIZE(requested) "\\( allocated so far:" SIZE(allocated)
          "(?:, limit set to: (?![\\d,]{20})" SIZE(allowed) ")?",
          .framework = "cupy"),
    ENTRY(FAILURE, DEVICE, "out of memory to allocate", SIZE(requested), .framework = "cupy"),

    /* CUDA and its libraries, under any framework; darknet prints these too */
    ENTRY(SYMPTOM, DEVICE, "CUDA out of memory", .line = "(?i)error|exception|fail",
          .unless = CODE),
    ENTRY(FAILURE, DEVICE, "CUDA error", "(?:Prev|\\(?\\d{1,3}\\)?)? [:,]? out of memory",
          .unless = CODE),
    ENTRY(FAILURE, DEVICE, "CUDA failure", "\\d? [:']? out of memory"),
    ENTRY(FAILURE, DEVICE, "CUDA: out of memory"),
    ENTRY(SYMPTOM, DEVICE, ": out of memory", .line = "(?i)cuda|gpu|paddle",
          .unless = CODE "|from device|on host|(?i)kill"),
    ENTRY(FAILURE, DEVICE, "HIP error: out of memory"),
    ENTRY(FAILURE, DEVICE, "hipErrorOutOfMemory", .unless = CODE),
    ENTRY(FAILURE, DEVICE, "cudaErrorMemoryAllocation", .unless = CODE),
    ENTRY(SYMPTOM, DEVICE, "CUDA_ERROR_OUT_OF_MEMORY", "(?<!(?:device|onhost):.{24})",
          .line = "Error|Exception|[Ff]ailed"),
    ENTRY(FAILURE, DEVICE_TAKEN, "cuDevicePrimaryCtxRetain", ": CUDA_ERROR_OUT_OF_MEMORY",
          .details = "total memory reported:" BYTES(capacity)),
    ENTRY(FAILURE, DEVICE_TAKEN, "runtime implicit initialization", ".{0,40}? out of memory"),
    ENTRY(FAILURE, DEVICE_TAKEN, "busy or unavailable", .line = "CUDA|cuda",
          .meaning = "The GPU takes one process at a time, or is unavailable."),
    ENTRY(SYMPTOM, DEVICE, "_STATUS_ALLOC_FAILED", .unless = CODE),
    ENTRY(SYMPTOM, MAYBE_DEVICE, "_STATUS_NOT_INITIALIZED", .missing = LIBRARY_IS_VAGUE),
    ENTRY(SYMPTOM, MAYBE_DEVICE, "CUDNN_STATUS_INTERNAL_ERROR", .missing = LIBRARY_IS_VAGUE),
    ENTRY(SYMPTOM, MAYBE_DEVICE, "Unable to find a", "valid cuDNN algorithm | n engine to execute",
          .missing = LIBRARY_IS_VAGUE),
    ENTRY(SYMPTOM, UNCLEAR, "_STATUS_EXECUTION_FAILED", KERNEL_FAILED),
    /* Old PyTorch put cuBLAS's statuses in its own words. */
    ENTRY(SYMPTOM, UNCLEAR, "cublas runtime error : the GPU program failed", KERNEL_FAILED),
    ENTRY(SYMPTOM, DEVICE, "cublas runtime error : resource allocation failed"),
    ENTRY(SYMPTOM, MAYBE_DEVICE, "cublas runtime error : library not initialized",
          .missing = LIBRARY_IS_VAGUE),
    ENTRY(SYMPTOM, OTHER, "CUDNN_STATUS_BAD_PARAM", .line = "Error|Check failed",
          .unless = "Warning", .meaning = "cuDNN rejected a call's shapes or types."),
    ENTRY(FAILURE, VERSION, "no kernel image is available", .fix = REBUILD_FOR_CARD,
          .meaning = "The code was not compiled for this GPU's compute capability."),
    ENTRY(FAILURE, VERSION, "invalid device function", .fix = REBUILD_FOR_CARD,
          .meaning = "The code was not compiled for this GPU, or for this CUDA release."),
    ENTRY(FAILURE, VERSION, "_STATUS_ARCH_MISMATCH", .fix = REBUILD_FOR_CARD,
          .meaning = "The library does not support this GPU's compute capability."),
    ENTRY(FAILURE, VERSION, "driver version is insufficient", .fix = UPDATE_DRIVER,
          .meaning = "The driver is older than the CUDA runtime needs."),
    ENTRY(FAILURE, VERSION, "compiled with an unsupported toolchain", .fix = UPDATE_DRIVER,
          .meaning = "The driver is older than the compiler that made the kernels."),
    ENTRY(FAILURE, VERSION, "Driver/library version mismatch",
          .meaning = "The driver's kernel module and its library differ.", .fix = "Reboot."),
    ENTRY(FAILURE, VERSION, "Error:", SO_FILE(wanted) ": cannot open", .line = "(?:Import|OS)Error",
          .meaning = "The framework needs {wanted}, and cannot find it.", .fix = INSTALL_LIBRARY),
    ENTRY(SYMPTOM, VERSION, "Could not load library", SO_FILE(wanted), .fix = INSTALL_LIBRARY,
          .meaning = "cuDNN needs {wanted}, and cannot load it."),
    ENTRY(SYMPTOM, VERSION, "Failed to load library libonnxruntime_providers",
          ".{0,40}? error:" SO_FILE(wanted),
          .meaning = "ONNX Runtime needs {wanted}, and cannot find it.", .fix = INSTALL_LIBRARY),
    ENTRY(FAILURE, VERSION, "_STATUS_SUBLIBRARY_", "VERSION_MISMATCH | LOADING_FAILED",
          .meaning = "The parts of cuDNN come from different releases.",
          .fix = "Take the other cuDNN off LD_LIBRARY_PATH."),
    ENTRY(FAILURE, VERSION, "forward compatibility was attempted", .fix = UPDATE_DRIVER,
          .meaning = "The driver is older than the CUDA libraries in use."),
    ENTRY(FAILURE, VERSION, "Unsupported gpu architecture", TOOLKIT_IS_OLD),
    ENTRY(FAILURE, VERSION, "invalid value for --gpu-architecture", TOOLKIT_IS_OLD),
    ENTRY(SYMPTOM, VERSION, "is not defined for option 'gpu-name'", TOOLKIT_IS_OLD),
    ENTRY(FAILURE, VERSION, "not defined in file", SO_FILE(wanted), .unless = "Warning",
          WRONG_RELEASE),
    ENTRY(FAILURE, VERSION, ": version `", SO_FILE(wanted) "' not found", .unless = "Warning",
          WRONG_RELEASE),
    ENTRY(SYMPTOM, VERSION, "cudaGetErrorString symbol not found",
          .meaning = "The CUDA runtime that this build needs did not load.",
          .fix = "Install that CUDA release, and put it on the library path."),
    ENTRY(FAILURE, VERSION, "loading shared libraries:", SO_FILE(wanted),
          .meaning = "The program needs {wanted}, and cannot find it.", .fix = INSTALL_LIBRARY),
    ENTRY(FAILURE, VERSION, "undefined symbol:",
          "_ZNK?\\d(?:c10|at|torch|caffe2) | _*" CUDA_LIBRARY,
          .line = "[Ee]rror", .unless = "Warning",
          .meaning = "A library was built against another release of the framework or of CUDA.",
          .fix = "Rebuild or reinstall that library for the installed framework."),
    ENTRY(FAILURE, OTHER, "], thread: [", "[\\d,]{1,20} \\] Assertion", .fix = FIND_THE_KERNEL,
          .meaning = "A kernel's assertion failed; any CUDA error after it is a consequence."),
    ENTRY(FAILURE, OTHER, "device-side assert triggered", .fix = FIND_THE_KERNEL,
          .meaning = "A kernel's assertion failed."),
    ENTRY(FAILURE, OTHER, "illegal memory access", .unless = CODE, .fix = FIND_THE_KERNEL,
          .meaning = "A kernel used a bad address. That is a bug, not a lack of memory."),
    ENTRY(FAILURE, SHARED_MEMORY, "Error while creating shared memory segment", .framework = "nccl",
          .details = "\\(size" BYTES(requested), .unless = "\\), error: (?!No space|Cannot)"),
    ENTRY(FAILURE, OTHER, "Call to shm_open failed", ": (?:Permission|Read-only|Too many)",
          .framework = "nccl", .meaning = "NCCL may not create a file in /dev/shm.",
          .fix = "Check the permissions of /dev/shm, and 'ulimit -n'."),
    ENTRY(FAILURE, SHARED_MEMORY, "failed to extend /dev/shm/nccl", .framework = "nccl",
          .details = "to" SIZE(requested)),
    ENTRY(SYMPTOM, SHARED_MEMORY, "posix_fallocate failed", .line = "NCCL", .framework = "nccl"),
    ENTRY(SYMPTOM, SHARED_MEMORY, "out of shared memory", .line = "(?i)dataloader",
          .framework = "pytorch"),
    ENTRY(SYMPTOM, SHARED_MEMORY, "No space left on device", .line = "/dev/shm|/psm_"),
    ENTRY(FAILURE, DEVICE, "Failed to CUDA", "[cm]alloc (?:async)?" SIZE(requested),
          .framework = "nccl"),
    ENTRY(FAILURE, UNSPILLABLE_HOST, "Failed to CUDA host alloc", SIZE(requested),
          .framework = "nccl", .meaning = "The driver could not pin more RAM."),

    /* Host memory */
    ENTRY(FAILURE, HOST, "Unable to allocate", "(?<requested>" NUMBER "\\.?" UNIT ") for an array"),
    ENTRY(FAILURE, HOST, "Unable to allocate array with shape",
          "\\(" SHAPE "\\) and data type (?<type>[a-z]{1,8}\\d{0,3})"),
    /* Paddle raises it for the GPU too, and says so further on. */
    ENTRY(SYMPTOM, HOST, "MemoryError", "(?!:? -{0,60} (?:C\\+\\+ Trace|ResourceEx|In user code|"
          "Out of memory error|\\(Res))", .line = "^\\s*(?:[\\w.]+\\._Array)?MemoryError(?::|"
          "\\s*$)"),
    ENTRY(SYMPTOM, HOST, "std::bad_alloc", "(?!:.{0,40}(?:CUDA|out_of_memory))", .unless = CODE),
    ENTRY(SYMPTOM, HOST, "bad allocation", .line = ": bad allocation"),
    ENTRY(SYMPTOM, HOST, "Cannot allocate memory", .line = "(?i)error|fail|fork",
          .unless = "Warning|/torch_|TLS"),
    ENTRY(FAILURE, HOST, "ArrowMemoryError:", "(?:m|re)alloc of size" BYTES(requested)),
    ENTRY(FAILURE, HOST, "Insufficient memory", "\\)? \\(? Failed to allocate" SIZE(requested)),
    ENTRY(FAILURE, UNSPILLABLE_HOST, "paging file is too small",
          .meaning = "Windows has run out of RAM and paging file.",
          .fix = "Enlarge the paging file, or start fewer worker processes."),
    ENTRY(SYMPTOM, HOST, "invoked oom-killer", .framework = "linux"),
    ENTRY(FAILURE, HOST, "out of memory: Kill", "(?:ed)? process", .framework = "linux",
          .details = "anon-rss:" SIZE(resident)),
    ENTRY(FAILURE, HOST, "Killed process", "\\d{1,9} .{0,80}? anon-rss:" SIZE(resident),
          .framework = "linux"),
    CLUE("memory: usage", NUMBER "kB, limit (?!\\d{13})" SIZE(ram)),
    ENTRY(FAILURE, HOST, "oom-kill event", .framework = "slurm"),
    ENTRY(FAILURE, HOST, "oom_kill event", .framework = "slurm"),
    /* Slurm once counted KiB here, and now counts bytes. */
    ENTRY(FAILURE, HOST, "exceeded memory limit (", .framework = "slurm", .unless = "StepId",
          .then = "(?<resident_kib>\\d{1,10}) > (?<ram_kib>\\d{1,9}) \\)"),
    ENTRY(FAILURE, HOST, "exceeded memory limit (", BYTES(resident) ">" BYTES(ram),
          .framework = "slurm"),
    ENTRY(SYMPTOM, HOST, "Exceeded ", "(?:job|step) memory limit", .framework = "slurm"),
    ENTRY(SYMPTOM, HOST, ": Out Of Memory", .line = "srun: error", .framework = "slurm"),
    ENTRY(SYMPTOM, HOST, "OUT_OF_ME", .line = "(?:^|[\\s|=:])OUT_OF_ME(?:MORY|\\+)",
          .framework = "slurm"),
    CLUE("--mem=", SHORT_SIZE(ram) "(?<=[KMGT])"),
    ENTRY(FAILURE, HOST, "OOMKilled", "(?!\"?[:=]false)", .line = "OOMKilled",
          .details = "limits" KUBERNETES_LIMIT, .framework = "kubernetes"),
    ENTRY(FAILURE, HOST, "low on resource: memory", .framework = "kubernetes"),
    CLUE("limits", KUBERNETES_LIMIT),
    ENTRY(FAILURE, HOST, "due to the node running low on memory"),
    ENTRY(SYMPTOM, HOST, "Killed", .framework = "linux", .missing = NO_REASON,
          .line = "Killed(?:(?<=^Killed|[\\]\\d+\\s]Killed)(?::\\s9)?\\s*$|(?<=[\\d ] Killed) (?: |"
          "python))|killed  (?<=\\d killed  )",
          .unless = "[a-z] Killed|signal"),
    ENTRY(EXIT, HOST, "SIGKILL", .framework = "linux", .missing = NO_REASON,
          .line = "(?:with|Signal 9 \\(|by) ?(?:signal |<Signals\\.)?SIGKILL|SIGKILL\\(-9"),
    ENTRY(EXIT, HOST, "exit", "(?:ed|s)? (?:with)? (?:return|exit)? (?:code|status)? [:=(]? (?:-9|"
          "137)",
          .line = "(?:-9|\\b137)\\b", .framework = "linux", .missing = NO_REASON),
    ENTRY(EXIT, HOST, "signal 9 (Killed)", .framework = "linux", .missing = NO_REASON),
    ENTRY(EXIT, SHARED_MEMORY, "Bus error", .line = "Bus error(?: +\\(core dumped\\)|\\s*$)",
          .missing = BUS_ERROR_IS_VAGUE),
    ENTRY(EXIT, SHARED_MEMORY, "Signal 7 (SIGBUS)", .missing = BUS_ERROR_IS_VAGUE),
    ENTRY(EXIT, SHARED_MEMORY, "code = -7", .line = "return code = -7\\b",
          .missing = BUS_ERROR_IS_VAGUE),
    ENTRY(EXIT, SHARED_MEMORY, "(exitcode: -7)", .missing = BUS_ERROR_IS_VAGUE),

    /* Everything else */
    ENTRY(EXIT, OTHER, "DUE TO TIME LIMIT", .framework = "slurm",
          .meaning = "The job ran out of time.",
          .fix = "Raise --time, or resume from a checkpoint."),
    ENTRY(EXIT, OTHER, "Segmentation fault", .meaning = "The program crashed on a bad address.",
          .fix = "Run it with 'python -X faulthandler', or under gdb, to see where."),
    ENTRY(EXCEPTION, UNCLEAR, "Error:", "[^:]{0,80}? (?:out of memory|not enough memory|failed to "
          "allocate|insufficient memory)",
          .line = "Error:.*(?i)(?:memory|allocate)", .unless = CODE,
          .meaning = "The error speaks of memory, in a form that Overspill does not know.",
          .missing = "The log does not say which memory. Watch nvidia-smi and 'free -h' during a "
          "run."),
    ENTRY(EXCEPTION, OTHER, AS_SPELT("Error"), .line = EXCEPTION, .unless = PEER_DIED "|" HARMLESS),
    ENTRY(EXCEPTION, OTHER, AS_SPELT("Exception:"), .line = EXCEPTION,
          .unless = PEER_DIED "|" HARMLESS),
    ENTRY(EXCEPTION, OTHER, "Error'>,"),
    ENTRY(EXCEPTION, OTHER, "Check failed:"),
    ENTRY(EXCEPTION, OTHER, "terminate called after", .unless = "c10::|runtime_error"),
    ENTRY(EXCEPTION, OTHER, "KeyboardInterrupt", .line = "^\\s*KeyboardInterrupt",
          .meaning = "The job was interrupted.", .fix = "Run it again."),
    ENTRY(ECHO, UNCLEAR, AS_SPELT("Error:"), .line = PEER_DIED,
          .meaning = "This only reports that another process failed.",
          .missing = "That process's own error is not in this log. Look at the other ranks' "
          "output, "
                     "with NCCL_DEBUG=WARN or num_workers=0, and at 'dmesg -T'."),
    ENTRY(ECHO, UNCLEAR, "kernel", "appears to have died | crashed while | died",
          .meaning = "The notebook's kernel died.", .missing = NO_REASON),
    PROGRESS("loss", "\\w{0,12} [\"':=]{0,3} \\d{1,9}\\.\\d"),
    PROGRESS("it/s"),
    PROGRESS("s/it", "[\\],]"),
    PROGRESS("step", .line = "(?i)\\bstep\\W{1,3}\\d"),
    PROGRESS("iter", .line = "(?i)\\biter(?:ation)?\\W{1,3}\\d"),
    PROGRESS("epoch", .line = "(?i)\\bepoch\\W{1,3}\\d"),
};
// clang-format on

const size_t format_count = COUNT_OF(formats);
