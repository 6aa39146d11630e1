#include "tools/doctor/gpu/pinning.h"

#include "base/sys.h"
#include "setup/text/size.h"
#include "tools/doctor/checks.h"
#include "tools/doctor/child.h"
#include "tools/doctor/gpu/cards.h"
#include "tools/doctor/gpu/cuda.h"

#define STEP_BYTES (32 * MIB)
#define MAX_TRIED_BYTES GIB

struct attempt {
    CUdevice device;
    uint64_t goal;
    struct pinning result;
};

static void pin(void *data)
{
    struct attempt *attempt = data;
    /* The overflow test says why a GPU cannot be used. */
    if (cuda_load() || cuda_enter_device(attempt->device) != CUDA_SUCCESS)
        return;
    attempt->result.tried = attempt->goal;
    for (void *host = NULL;
         attempt->result.pinned < attempt->goal &&
         CUDA(cuMemHostAlloc, &host, STEP_BYTES,
              CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP) == CUDA_SUCCESS;)
        attempt->result.pinned += STEP_BYTES;
}

struct pinning pinning_measure(const struct gpus *gpus, uint64_t available)
{
    struct child child;
    struct attempt attempt = {
        .device = gpu_for_tests(gpus),
        .goal = min_u64(available / 4, MAX_TRIED_BYTES) / STEP_BYTES * STEP_BYTES,
    };
    if (gpus->count)
        child_call(&child, pin, &attempt, sizeof attempt);
    return attempt.result;
}

/* The NVIDIA driver pins without regard to ulimit -l, so only asking it tells. RDMA does obey. */
void check_pinning(const struct machine_limits *limits, struct pinning pinning)
{
    bool limited = limits->locked_memory != NO_LIMIT;
    struct text found = {0};
    if (pinning.tried)
        text_add(&found, "the driver pinned %s of the %s tried; ", SIZE_TEXT(pinning.pinned),
                 SIZE_TEXT(pinning.tried));
    text_add(&found, "ulimit -l is %s", limited ? SIZE_TEXT(limits->locked_memory) : "unlimited");

    if (pinning.pinned < pinning.tried) {
        check_result(VERDICT_WARNING, "pinning", "%s; no more than that can overflow", found.chars);
        check_fix("free some RAM%s; under WSL2, Windows sets the limit",
                  limited ? ", and try ulimit -l unlimited (docker run --ulimit memlock=-1)" : "");
    } else if (limits->has_rdma && limits->locked_memory < GIB) {
        check_result(VERDICT_WARNING, "pinning", "%s, too little for NCCL over this machine's RDMA",
                     found.chars);
        check_fix("ulimit -l unlimited, or docker run --ulimit memlock=-1");
    } else {
        check_result(VERDICT_OK, "pinning", "%s", found.chars);
    }
}
