/*
 * A libnvidia-ml.so.1 for tests, written from nvml.h. Like the real one it sees every card,
 * whatever CUDA_VISIBLE_DEVICES says. It shares SIM_DEVICES, SIM_HANG and SIM_CRASH with the
 * driver.
 *
 * SIM_DRIVER      the driver's release (default 580.65.06)
 * SIM_NVML_ERROR  what starting it gives
 * SIM_HOLDERS     CARD:PID:MIB:KINDS:NAME, comma-separated. KINDS has c for a compute process, g
 *                 for a graphics one, u if its use is unknown; with none, it is in another
 * container
 */
#include "cuda_api/nvml.h"

#include "simulator/driver/breakdown.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>

#define X(symbol, parameters) __attribute__((visibility("default"))) nvmlReturn_t symbol parameters;
NVML_CALLS(X)
#undef X

enum { MOST = 16, MIB_SHIFT = 20 };

static struct nvmlDevice_st {
    unsigned long long total;
} cards[MOST];

static struct holder {
    nvmlDevice_t card;
    unsigned pid;
    unsigned long long bytes;
    const char *kinds, *name;
} holders[MOST];

static unsigned card_count, holder_count;
static bool started;

#define ENTER()                                                                                    \
    break_down_if_asked(__func__);                                                                 \
    if (!started)                                                                                  \
    return NVML_ERROR_UNINITIALIZED

static const char *setting(const char *name, const char *fallback)
{
    const char *value = getenv(name);
    return value ? value : fallback;
}

static unsigned long long next_number(char **list, const char *separator)
{
    return strtoull(strsep(list, separator), NULL, 10);
}

nvmlReturn_t nvmlInit_v2(void)
{
    static char sizes[256];
    static char processes[1024];
    break_down_if_asked(__func__);
    card_count = holder_count = 0;
    (void)snprintf(sizes, sizeof sizes, "%s", setting("SIM_DEVICES", "256"));
    (void)snprintf(processes, sizeof processes, "%s", setting("SIM_HOLDERS", ""));
    for (char *rest = sizes; rest && *rest && card_count < MOST;)
        cards[card_count++].total = next_number(&rest, ",") << MIB_SHIFT;
    for (char *rest = processes; rest && *rest && holder_count < MOST;) {
        struct holder *holder = &holders[holder_count++];
        holder->card = &cards[next_number(&rest, ":")];
        holder->pid = (unsigned)next_number(&rest, ":");
        holder->bytes = next_number(&rest, ":") << MIB_SHIFT;
        holder->kinds = strsep(&rest, ":");
        holder->name = strsep(&rest, ",");
    }
    nvmlReturn_t result = (nvmlReturn_t)strtol(setting("SIM_NVML_ERROR", "0"), NULL, 10);
    started = result == NVML_SUCCESS;
    return result;
}

/* PyTorch insists on finding these before it words an out-of-memory error. */
#define ALSO_EXPORTED(symbol, result)                                                              \
    __attribute__((visibility("default"))) nvmlReturn_t symbol(void);                              \
    nvmlReturn_t symbol(void)                                                                      \
    {                                                                                              \
        return result;                                                                             \
    }

ALSO_EXPORTED(nvmlInit, nvmlInit_v2())
ALSO_EXPORTED(nvmlDeviceGetNvLinkRemoteDeviceType, NVML_ERROR_NOT_SUPPORTED)
ALSO_EXPORTED(nvmlDeviceGetNvLinkRemotePciInfo_v2, NVML_ERROR_NOT_SUPPORTED)
ALSO_EXPORTED(nvmlSystemGetCudaDriverVersion_v2, NVML_ERROR_NOT_SUPPORTED)
ALSO_EXPORTED(nvmlDeviceGetGpuFabricInfoV, NVML_SUCCESS) /* its state stays "not supported" */

nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned room)
{
    ENTER();
    (void)snprintf(version, room, "%s", setting("SIM_DRIVER", "580.65.06"));
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlSystemGetProcessName(unsigned pid, char *name, unsigned room)
{
    ENTER();
    for (struct holder *holder = holders; holder < holders + holder_count; holder++) {
        if (holder->pid == pid && *holder->name) {
            (void)snprintf(name, room, "%s", holder->name);
            return NVML_SUCCESS;
        }
    }
    return NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count)
{
    ENTER();
    *count = card_count;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char *bus_id, nvmlDevice_t *device)
{
    ENTER();
    const char *bus = strchr(bus_id, ':');
    unsigned long card = bus ? strtoul(bus + 1, NULL, 16) : card_count;
    if (card >= card_count)
        return NVML_ERROR_NOT_FOUND;
    *device = &cards[card];
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory)
{
    ENTER();
    unsigned long long used = 0;
    for (struct holder *holder = holders; holder < holders + holder_count; holder++)
        used += holder->card == device ? holder->bytes : 0;
    *memory = (nvmlMemory_t){device->total, device->total - used, used};
    return NVML_SUCCESS;
}

static nvmlReturn_t list(nvmlDevice_t device, char kind, unsigned *count,
                         nvmlProcessInfo_v1_t *processes)
{
    unsigned room = *count;
    *count = 0;
    for (struct holder *holder = holders; holder < holders + holder_count; holder++)
        if (holder->card == device && strchr(holder->kinds, kind) && ++*count <= room)
            *processes++ = (nvmlProcessInfo_v1_t){
                holder->pid, strchr(holder->kinds, 'u') ? ULLONG_MAX : holder->bytes};
    return *count > room ? NVML_ERROR_INSUFFICIENT_SIZE : NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses(nvmlDevice_t device, unsigned *count,
                                                  nvmlProcessInfo_v1_t *processes)
{
    ENTER();
    return list(device, 'c', count, processes);
}

nvmlReturn_t nvmlDeviceGetGraphicsRunningProcesses(nvmlDevice_t device, unsigned *count,
                                                   nvmlProcessInfo_v1_t *processes)
{
    ENTER();
    return list(device, 'g', count, processes);
}
