#include "tools/doctor/frameworks/hardware.h"

#include "tools/doctor/checks.h"
#include "tools/doctor/gpu/cards.h"

/* From CUDA 11 on, a driver runs the machine code of any release of its own major version. */
enum { FIRST_WITH_MINOR_COMPATIBILITY = 11 };

/* From this release on, cuDNN needs this compute capability. */
static const struct version strict_cudnn = {9, 11}, strict_cudnn_needs = {7, 5};

enum fit { FIT_NONE, FIT_BY_PTX, FIT_NATIVE };

static bool driver_runs(struct version driver, struct version build)
{
    return !version_before(driver, build) ||
           (driver.major == build.major && build.major >= FIRST_WITH_MINOR_COMPATIBILITY);
}

static void report_old_driver(const struct installation *it, const struct gpus *gpus)
{
    struct text release = {0};
    if (cuda_least_driver(it->cuda.version))
        text_add(&release, " to %d or later", cuda_least_driver(it->cuda.version));
    check_result(VERDICT_FAILURE, it->framework->check,
                 "%s is built for CUDA %s, but the driver supports only %d.%d", it->name.chars,
                 it->cuda.name, VERSION_PARTS(gpus->cuda));
    check_fix("upgrade the driver%s, or use a build for CUDA %d.%d or earlier: %s", release.chars,
              VERSION_PARTS(gpus->cuda), it->framework->how_to_install);
}

static enum fit fit_of(const struct architectures *list, struct version capability)
{
    int card = capability.major * 10 + capability.minor;
    enum fit best = FIT_NONE;
    for (const struct architecture *code = list->each; code < list->each + list->count; code++) {
        if (code->capability > card)
            continue;
        if (code->kind == CODE_PTX)
            best = FIT_BY_PTX;
        else if (code->kind == CODE_ONE_CARD ? code->capability == card
                                             : code->capability / 10 == capability.major)
            return FIT_NATIVE;
    }
    return best;
}

static struct text name_architectures(const struct architectures *list)
{
    struct text names = {0};
    for (const struct architecture *code = list->each; code < list->each + list->count; code++)
        if (code->kind != CODE_PTX)
            text_add_item(&names, "%d.%d", code->capability / 10, code->capability % 10);
    if (!*names.chars)
        text_add(&names, "no card in particular");
    return names;
}

static void judge_card(const struct installation *it, const struct gpus *gpus, CUdevice device)
{
    const struct architectures *list = &it->architectures;
    const char *check = it->framework->check;
    struct version card = gpus->each[device].capability;
    struct version least = cuda_least_capability(it->cuda.version);
    enum fit fit = list->count ? fit_of(list, card) : FIT_NATIVE;
    /* What has been seen to work outranks what the files suggest. */
    bool works = it->computed && version_equal(card, gpus->each[gpu_for_tests(gpus)].capability);
    struct text start = {0};
    text_add(&start, "GPU %d has compute capability %d.%d, but %s", device, VERSION_PARTS(card),
             it->name.chars);

    bool too_old = true;
    if (!works && fit == FIT_NONE) {
        check_result(VERDICT_FAILURE, check, "%s has kernels only for %s", start.chars,
                     name_architectures(list).chars);
        too_old = card.major * 10 + card.minor < list->each[0].capability;
    } else if (!works && version_before(card, least)) {
        check_result(VERDICT_FAILURE, check, "%s is built for CUDA %s, which needs %d.%d",
                     start.chars, it->cuda.name, VERSION_PARTS(least));
    } else if (!works && !version_before(it->found_cudnn, strict_cudnn) &&
               version_before(card, strict_cudnn_needs)) {
        check_result(VERDICT_FAILURE, check, "%s gets cuDNN %d.%d, which needs %d.%d", start.chars,
                     VERSION_PARTS(it->found_cudnn), VERSION_PARTS(strict_cudnn_needs));
    } else if (fit == FIT_BY_PTX) {
        bool compiles = works || !version_before(gpus->cuda, it->cuda.version);
        check_result(compiles ? VERDICT_WARNING : VERDICT_FAILURE, check,
                     "%s has kernels for %s; %s", start.chars, name_architectures(list).chars,
                     compiles ? "the driver must compile them anew, which can take many minutes"
                              : "this driver is too old to compile them anew");
        too_old = false;
    } else {
        return;
    }
    check_fix("use a build for %s CUDA: %s", too_old ? "an older" : "a newer",
              it->framework->how_to_install);
}

static bool has_earlier_twin(const struct gpus *gpus, CUdevice device)
{
    for (CUdevice earlier = 0; earlier < device; earlier++)
        if (version_equal(gpus->each[earlier].capability, gpus->each[device].capability))
            return true;
    return false;
}

void judge_hardware(const struct installation *it, const struct gpus *gpus)
{
    if (gpus->count && !it->computed && !driver_runs(gpus->cuda, it->cuda.version)) {
        report_old_driver(it, gpus);
        return;
    }
    for (CUdevice device = 0; device < gpus->count; device++)
        if (!has_earlier_twin(gpus, device))
            judge_card(it, gpus, device);
}
