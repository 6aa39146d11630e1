#include "tools/doctor/gpu/driver.h"

#include "tools/doctor/checks.h"

#include <stdlib.h>
#include <string.h>

#define INSTALL_DRIVER "install NVIDIA's driver; in a container, start it with --gpus all"

static void report_no_driver(const struct gpus *gpus, bool has_nvidia_card)
{
    bool absent = strstr(gpus->load_error, "libcuda.so.1: cannot open shared object") != NULL;
    if (absent && !gpus->installed)
        check_result(VERDICT_WARNING, "driver", "%s, so jobs run on the CPU",
                     has_nvidia_card ? "there is an NVIDIA card but no driver (libcuda.so.1)"
                                     : "no NVIDIA driver or card was found");
    else
        check_result(VERDICT_FAILURE, "driver", "the CUDA driver does not load: %s",
                     gpus->load_error);
    if (absent && gpus->installed)
        check_fix("install the driver's libcuda package; in a container, add 'compute' to "
                  "NVIDIA_DRIVER_CAPABILITIES");
    else
        check_fix("%s" INSTALL_DRIVER, absent ? "to use a GPU, " : "");
}

static void report_no_device(const struct gpus *gpus, bool has_nvidia_card)
{
    const char *visible = getenv(VISIBLE_DEVICES);
    if (visible && (gpus->installed || gpus->nvml_error != NVML_ERROR_DRIVER_NOT_LOADED)) {
        check_result(VERDICT_WARNING, "driver", VISIBLE_DEVICES "='%s' leaves no GPU", visible);
        check_fix("unset it, or ask your scheduler for a GPU");
        return;
    }
    bool expected = has_nvidia_card || gpus->installed;
    check_result(expected ? VERDICT_FAILURE : VERDICT_WARNING, "driver",
                 "the driver's library is installed, but finds no GPU");
    check_fix("%s", gpus->nvml_error == NVML_ERROR_DRIVER_NOT_LOADED
                        ? "load the kernel module (modprobe nvidia); after a kernel update, or "
                          "with Secure Boot, it may need rebuilding or signing"
                        : "check that /dev/nvidia* exist and that you may open them; in a "
                          "container, start it with --gpus all");
}

static void report_start_failure(const struct gpus *gpus)
{
    const char *cause = "";
    const char *fix = "look for NVRM in dmesg; reload the nvidia_uvm module, or reboot";
    if (gpus->error == CUDA_ERROR_STUB_LIBRARY) {
        cause = "; the libcuda.so.1 that loads is the toolkit's stub";
        fix = "take the stubs folder off LD_LIBRARY_PATH";
    } else if (gpus->error == CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE) {
        cause = "; libcuda.so.1 is newer than the kernel module";
        fix = "reboot if the driver has been upgraded; else remove the cuda-compat package";
    } else if (gpus->error == CUDA_ERROR_SYSTEM_DRIVER_MISMATCH ||
               gpus->nvml_error == NVML_ERROR_LIB_RM_VERSION_MISMATCH) {
        cause = "; the driver's libraries and its kernel module are of different versions";
        fix = "reboot, as the driver has probably been upgraded while it was loaded";
    } else if (gpus->error == CUDA_ERROR_SYSTEM_NOT_READY) {
        fix = "on a machine with NVSwitch, start nvidia-fabricmanager";
    }
    check_result(VERDICT_FAILURE, "driver", "CUDA does not start: %s%s", gpus->error_name, cause);
    check_fix("%s", fix);
}

static void report_driver(const struct gpus *gpus)
{
    struct text hidden = {0};
    if (gpus->installed > (unsigned)gpus->count)
        text_add(&hidden, "; %d of %u GPUs visible", gpus->count, gpus->installed);
    check_result(VERDICT_OK, "driver", "%.80s%ssupports CUDA %d.%d%s", gpus->driver_version,
                 *gpus->driver_version ? ", " : "", VERSION_PARTS(gpus->cuda), hidden.chars);
}

void judge_driver(const struct gpus *gpus, bool has_nvidia_card)
{
    if (*gpus->load_error)
        report_no_driver(gpus, has_nvidia_card);
    else if (gpus->error == CUDA_ERROR_NO_DEVICE)
        report_no_device(gpus, has_nvidia_card);
    else if (gpus->error)
        report_start_failure(gpus);
    else
        report_driver(gpus);
}

void report_driver_mishap(const struct child *survey)
{
    check_result(VERDICT_FAILURE, "driver", "the CUDA driver %s", child_ending(survey).chars);
    check_fix("look for Xid errors in dmesg, and reboot; if it stays, reinstall the driver");
}
