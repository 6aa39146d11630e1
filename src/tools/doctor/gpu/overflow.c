#include "tools/doctor/gpu/overflow.h"

#include "base/sys.h"
#include "job/job.h"
#include "setup/text/size.h"
#include "tools/doctor/checks.h"
#include "tools/doctor/gpu/cards.h"
#include "tools/doctor/gpu/cuda.h"
#include "tools/doctor/gpu/kernel.h"
#include "tools/doctor/self_test.h"

/* The first buffer straddles the budget's end, and the second is wholly past it. */
#define BUDGET_OPTION "2M"
#define BUDGET_BYTES (2 * MIB)
#define BUFFER_BYTES (4 * MIB)

enum { WORDS = BUFFER_BYTES / sizeof(uint64_t), THREADS_A_BLOCK = 256 };

static void require(CUresult result, const char *step)
{
    if (result == CUDA_ERROR_DEVICE_UNAVAILABLE)
        child_tell("fix", "wait for the job that has the GPU to itself, or set the compute mode "
                          "with nvidia-smi -c DEFAULT");
    else if (result == CUDA_ERROR_JIT_COMPILER_NOT_FOUND)
        child_tell("fix", "install the driver's libnvidia-ptxjitcompiler");
    else if (result == CUDA_ERROR_OUT_OF_MEMORY)
        child_tell("fix", "free some memory on the GPU and in RAM; see the gpu and pinning lines");
    if (result != CUDA_SUCCESS)
        self_test_fail("%s gives %s", step, cuda_error_name(result));
}

#define REQUIRE(symbol, ...) require(CUDA(symbol, __VA_ARGS__), #symbol)

static CUfunction load_kernel(void)
{
    const char *problem = cuda_load();
    if (problem)
        self_test_fail("%s", problem);
    CUmodule module = NULL;
    CUfunction kernel = NULL;
    require(cuda_enter_device(0), "making a context");
    REQUIRE(cuModuleLoadData, &module, mix_ptx);
    REQUIRE(cuModuleGetFunction, &kernel, module, MIX_NAME);
    return kernel;
}

void overflow_job(void)
{
    static uint64_t expected[2][WORDS];
    static uint64_t found[WORDS];
    CUfunction kernel = load_kernel();
    CUdeviceptr buffers[2] = {0};
    for (size_t b = 0; b < 2; b++) {
        for (size_t i = 0; i < WORDS; i++)
            expected[b][i] = self_test_word(b * WORDS + i);
        REQUIRE(cuMemAlloc_v2, &buffers[b], BUFFER_BYTES);
        REQUIRE(cuMemcpyHtoD_v2, buffers[b], expected[b], BUFFER_BYTES);
    }
    if (stats_get(PEAK_OVERFLOW) < 2 * BUFFER_BYTES - BUDGET_BYTES)
        self_test_fail("allocations past --gpu did not overflow, so Overspill does not see them");

    /* Each buffer is both read and written. */
    for (size_t to = 0; to < 2; to++) {
        void *arguments[] = {&buffers[to], &buffers[!to]};
        REQUIRE(cuLaunchKernel, kernel, WORDS / THREADS_A_BLOCK, 1, 1, THREADS_A_BLOCK, 1, 1, 0,
                NULL, arguments, NULL);
        for (size_t i = 0; i < WORDS; i++)
            expected[to][i] = mix_on_cpu(expected[to][i], expected[!to][i], i);
    }
    require(CUDA(cuCtxSynchronize, ), "running the kernel");

    size_t wrong = 0;
    for (size_t b = 0; b < 2; b++) {
        REQUIRE(cuMemcpyDtoH_v2, found, buffers[b], BUFFER_BYTES);
        REQUIRE(cuMemFree_v2, buffers[b]);
        for (size_t i = 0; i < WORDS; i++)
            wrong += found[i] != expected[b][i];
    }
    if (wrong)
        self_test_fail("a kernel got %zu of %d results wrong on overflowed memory", wrong,
                       2 * WORDS);
    child_tell("placement", "%s in RAM and %s on the device", SIZE_TEXT(stats_get(PEAK_OVERFLOW)),
               SIZE_TEXT(stats_get(PEAK_ON_DEVICE)));
}

void check_overflow(const struct gpus *gpus)
{
    struct child child;
    struct text problem;
    struct text selection = gpu_selection(gpus);
    const char *options[] = {"--gpu", BUDGET_OPTION, NULL};
    /* A mistake in these two has had its own line. */
    const char *variables[] = {selection.chars, "OVERSPILL_SPILL_DIR", "OVERSPILL_FAULTS", NULL};
    if (self_test_run(&child, OVERFLOW_SELF_TEST, options, variables, &problem)) {
        check_result(VERDICT_OK, "overflow", "GPU %d: a kernel computed correctly on %s",
                     gpu_for_tests(gpus), child_fact(&child, "placement"));
        return;
    }
    const char *fix = child_fact(&child, "fix");
    check_result(VERDICT_FAILURE, "overflow", "GPU %d: %s", gpu_for_tests(gpus), problem.chars);
    check_fix("%s", fix ? fix
                        : "look for Xid and IOMMU errors in dmesg; until this passes, run jobs "
                          "with --overflow 0");
}
