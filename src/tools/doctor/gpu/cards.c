#include "tools/doctor/gpu/cards.h"

#include "setup/text/size.h"
#include "tools/doctor/checks.h"
#include "tools/doctor/child.h"
#include "tools/doctor/gpu/driver.h"

#include <stdlib.h>
#include <string.h>

/* The driver itself keeps a few per cent. */
enum { BUSY_FROM_PERCENT = 10 };

static struct text name_holders(const struct gpu *gpu)
{
    struct text list = {0};
    for (unsigned i = 0; i < gpu->holder_count && i < MAX_HOLDERS; i++) {
        const struct holder *holder = &gpu->holders[i];
        text_add_item(&list, "%s%spid %u", holder->name, *holder->name ? " " : "", holder->pid);
        if (holder->bytes)
            text_add(&list, " (%s)", SIZE_TEXT(holder->bytes));
    }
    if (gpu->holder_count > MAX_HOLDERS)
        text_add(&list, " and %u more", gpu->holder_count - MAX_HOLDERS);
    return list;
}

static bool is_busy(const struct gpu *gpu)
{
    return gpu->use_known && gpu->used * 100 >= (gpu->used + gpu->free) * BUSY_FROM_PERCENT;
}

static void report_gpu(const struct gpus *gpus, CUdevice device)
{
    const struct gpu *gpu = &gpus->each[device];
    struct text line = {0};
    text_add(&line, "GPU %d: %s, compute capability %d.%d, ", device, gpu->name,
             VERSION_PARTS(gpu->capability));
    if (gpu->use_known)
        text_add(&line, "%s free of ", SIZE_TEXT(gpu->free));
    text_add(&line, "%s", SIZE_TEXT(gpu->total));
    if (gpu->holder_count)
        text_add(&line, "; held by %s", name_holders(gpu).chars);
    else if (is_busy(gpu))
        text_add(&line, "; held by processes that cannot be seen from here");
    check_result(is_busy(gpu) ? VERDICT_WARNING : VERDICT_OK, "gpu", "%s", line.chars);
    if (!is_busy(gpu))
        return;
    const char *remedy = gpu->holder_count ? "stop what you no longer need"
                                           : "run nvidia-smi outside the container to find them";
    if (is_busy(&gpus->each[gpu_for_tests(gpus)]))
        check_fix("%s, or let 'overspill run' fit the job into what is left", remedy);
    else
        check_fix("%s, or use a free GPU with %s", remedy, gpu_selection(gpus).chars);
}

static void report_nvml_failure(const struct gpus *gpus, const struct child *child)
{
    struct text cause = {0};
    if (!child_succeeded(child))
        cause = child_ending(child);
    else if (gpus->nvml_error == NVML_ERROR_LIBRARY_NOT_FOUND)
        text_add(&cause, "(libnvidia-ml.so.1) is missing");
    else if (gpus->nvml_error == NVML_ERROR_LIB_RM_VERSION_MISMATCH)
        text_add(&cause, "is not of the kernel module's version");
    else
        text_add(&cause, "gives error %d", (int)gpus->nvml_error);
    check_result(VERDICT_WARNING, "gpu", "cannot tell who holds GPU memory: NVML %s", cause.chars);
    check_fix("see whether nvidia-smi works; in a container, add 'utility' to "
              "NVIDIA_DRIVER_CAPABILITIES");
}

void check_cards(struct gpus *gpus, bool has_nvidia_card)
{
    struct child child;
    *gpus = (struct gpus){0};
    child_call(&child, survey_cuda, gpus, sizeof *gpus);
    if (!child_succeeded(&child)) {
        *gpus = (struct gpus){0};
        report_driver_mishap(&child);
        return;
    }
    child_call(&child, survey_nvml, gpus, sizeof *gpus);
    judge_driver(gpus, has_nvidia_card);
    for (CUdevice device = 0; device < gpus->count; device++)
        report_gpu(gpus, device);
    if (gpus->count && (gpus->nvml_error || !child_succeeded(&child)))
        report_nvml_failure(gpus, &child);
}

CUdevice gpu_for_tests(const struct gpus *gpus)
{
    CUdevice best = 0;
    for (CUdevice device = 1; device < gpus->count; device++) {
        const struct gpu *gpu = &gpus->each[device];
        const struct gpu *rival = &gpus->each[best];
        if (is_busy(gpu) != is_busy(rival) ? is_busy(rival) : gpu->free > rival->free)
            best = device;
    }
    return best;
}

struct text gpu_selection(const struct gpus *gpus)
{
    struct text setting = {0};
    CUdevice device = gpu_for_tests(gpus);
    const char *list = getenv(VISIBLE_DEVICES);
    if (!list) {
        text_add(&setting, VISIBLE_DEVICES "=%d", device);
        return setting;
    }
    for (; device > 0 && strchr(list, ','); device--)
        list = strchr(list, ',') + 1;
    text_add(&setting, VISIBLE_DEVICES "=%.*s", (int)strcspn(list, ","), list);
    return setting;
}
