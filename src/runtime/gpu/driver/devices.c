#include "runtime/gpu/driver/devices.h"

#include "base/lock.h"
#include "base/sys.h"
#include "job/job.h"
#include "job/tuning.h"
#include "runtime/attribution/attribution.h"

static struct device devices[MAX_ORDINALS];
static atomic_bool described[MAX_ORDINALS];

/* Ordinals follow each process's CUDA_VISIBLE_DEVICES, so the ledger needs something firmer. */
static uint64_t identity_of(CUdevice ordinal)
{
    union {
        CUuuid uuid;
        char text[32];
    } name = {.text = {0}};
    if (DRIVER(cuDeviceGetUuid_v2, &name.uuid, ordinal) != CUDA_SUCCESS)
        DRIVER(cuDeviceGetPCIBusId, name.text, sizeof name.text, ordinal);
    uint64_t hash = 0;
    for (size_t i = 0; i < sizeof name.text; i++)
        hash = hash * 0x100000001b3 + (unsigned char)name.text[i];
    return hash ? hash : (uint64_t)ordinal + 1;
}

static void set_budget(struct device *device)
{
    const struct job_settings *settings = &job->settings;
    uint64_t given = settings->gpu + (uint64_t)(settings->gpu_fraction * (double)device->total);
    device->budget = settings->gpu_given ? min_u64(given, device->total) : device->total;
}

void devices_renew_budgets(void)
{
    for (CUdevice ordinal = 0; ordinal < MAX_ORDINALS; ordinal++)
        if (described[ordinal])
            set_budget(&devices[ordinal]);
}

static bool describe(struct device *device, CUdevice ordinal)
{
    size_t total = 0;
    if (DRIVER(cuDeviceTotalMem_v2, &total, ordinal) != CUDA_SUCCESS)
        return false;
    device->ordinal = ordinal;
    device->slot = budget_device_slot(identity_of(ordinal));
    device->total = total;
    device->torch_limit = total;
    set_budget(device);
    device->headroom = margin_of(DEVICE_HEADROOM, total);
    device->maps_host = driver_attribute(ordinal, CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY) &&
                        driver_attribute(ordinal, CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING);
    if (device->slot >= 0)
        post_event(EVENT_DEVICE, device_place(device), (uint64_t)ordinal, device->budget);
    return device->slot >= 0;
}

struct device *device_get(CUdevice ordinal)
{
    static struct lock lock = {.rank = RANK_DEVICE_PROBE};
    if (ordinal < 0 || ordinal >= MAX_ORDINALS)
        return NULL;
    if (!described[ordinal]) {
        lock_acquire(&lock);
        if (!described[ordinal])
            described[ordinal] = describe(&devices[ordinal], ordinal);
        lock_release(&lock);
    }
    return described[ordinal] ? &devices[ordinal] : NULL;
}

struct device *device_current(CUcontext *context)
{
    CUdevice ordinal = 0;
    if (DRIVER(cuCtxGetCurrent, context) != CUDA_SUCCESS || !*context ||
        DRIVER(cuCtxGetDevice, &ordinal) != CUDA_SUCCESS)
        return NULL;
    return device_get(ordinal);
}

struct device *devices_next(const struct device *device)
{
    for (CUdevice ordinal = device ? device->ordinal + 1 : 0; ordinal < MAX_ORDINALS; ordinal++)
        if (described[ordinal])
            return &devices[ordinal];
    return NULL;
}

/* cuMemCreate needs no context, and we must not make one just to ask. */
void device_measure(struct device *device)
{
    CUcontext context = NULL;
    size_t free = 0;
    size_t total = 0;
    bool is_current = device_current(&context) == device;
    struct driver_scope scope =
        driver_enter(is_current ? NULL : device_primary_context(device->ordinal));
    bool known =
        (is_current || scope.pushed) && DRIVER(cuMemGetInfo_v2, &free, &total) == CUDA_SUCCESS;
    driver_leave(scope);
    device->free_estimate = known ? free : device->total;
    device->estimated_at = sys_now();
}

uint64_t device_free(struct device *device)
{
    if (sys_now() - device->estimated_at > FREE_ESTIMATE_LASTS)
        device_measure(device);
    /* Our own count too: under WSL2 the driver may go on agreeing when the device is full. */
    return min_u64(device->free_estimate, sub_sat(device->total, budget_device_used(device->slot)));
}

uint64_t device_room(struct device *device, uint64_t headroom, uint64_t enough)
{
    /* Asking the driver takes as long as a small allocation, so it is asked only near the edge. */
    if (enough && device->free_estimate / 2 < enough + headroom)
        device_measure(device);
    return min_u64(sub_sat(device_free(device), headroom),
                   sub_sat(device->budget, budget_device_used(device->slot)));
}

uint64_t device_capacity(struct device *device, uint64_t held)
{
    uint64_t within_budget = held + sub_sat(device->budget, budget_device_used(device->slot));
    return min_u64(min_u64(sub_sat(held + device_free(device), device->headroom), within_budget),
                   min_u64(device->budget, device->torch_limit));
}

bool device_charge(struct device *device, uint64_t bytes, bool forced)
{
    if (!budget_charge_device(device->slot, bytes, forced ? UINT64_MAX : device->budget))
        return false;
    device->free_estimate = sub_sat(device->free_estimate, bytes);
    return true;
}

void device_refund(struct device *device, uint64_t bytes)
{
    budget_refund_device(device->slot, bytes);
    device->estimated_at = bytes ? 0 : device->estimated_at;
}

uint64_t devices_given_in_host(void)
{
    uint64_t bytes = 0;
    for (CUdevice ordinal = 0; ordinal < MAX_ORDINALS; ordinal++)
        bytes += devices[ordinal].given_in_host;
    return bytes;
}

CUcontext device_primary_context(CUdevice ordinal)
{
    unsigned flags = 0;
    int active = 0;
    CUcontext context = NULL;
    DRIVER(cuDevicePrimaryCtxGetState, ordinal, &flags, &active);
    if (!active || DRIVER(cuDevicePrimaryCtxRetain, &context, ordinal) != CUDA_SUCCESS)
        return NULL;
    DRIVER(cuDevicePrimaryCtxRelease, ordinal);
    return context;
}

void devices_synchronise_others(CUcontext context)
{
    for (CUdevice ordinal = 0; ordinal < MAX_ORDINALS; ordinal++) {
        CUcontext other = described[ordinal] ? device_primary_context(ordinal) : NULL;
        if (!other || other == context)
            continue;
        struct driver_scope scope = driver_enter(other);
        if (scope.pushed)
            driver.cuCtxSynchronize();
        driver_leave(scope);
    }
}
