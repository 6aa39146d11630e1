#include "runtime/gpu/cache/torch.h"

#include "runtime/attribution/attribution.h"
#include "runtime/gpu/cache/segments.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { LOG_ERRORS_ONLY = 2, NOT_HUSHED = INT_MIN };

THREAD_LOCAL enum purpose torch_purpose;

static int *_Atomic log_level;
static atomic_int level_before = NOT_HUSHED;

void torch_hush(void)
{
    if (!log_level) {
        void *library = dlopen("libc10.so", RTLD_LAZY | RTLD_NOLOAD);
        log_level = library ? libc_dlsym()(library, "FLAGS_caffe2_log_level") : NULL;
        dlerror();
    }
    int expected = NOT_HUSHED;
    int level = log_level ? *log_level : LOG_ERRORS_ONLY;
    if (level < LOG_ERRORS_ONLY && atomic_compare_exchange_strong(&level_before, &expected, level))
        *log_level = LOG_ERRORS_ONLY;
}

void torch_unhush(void)
{
    int level =
        level_before == NOT_HUSHED ? NOT_HUSHED : atomic_exchange(&level_before, NOT_HUSHED);
    if (level != NOT_HUSHED)
        *log_level = level;
}

uint64_t torch_max_split_bytes(void)
{
    static const char name[] = "max_split_size_mb";
    const char *settings = getenv("PYTORCH_CUDA_ALLOC_CONF"); /* which hides the other */
    settings = settings ? settings : getenv("PYTORCH_ALLOC_CONF");
    const char *found = settings ? strstr(settings, name) : NULL;
    const char *value = found ? found + strlen(name) : NULL;
    return value ? strtoull(value + strspn(value, ": "), NULL, 10) * MIB : UINT64_MAX;
}

/* The allocator has a lock for each device, and holds it here. */
void torch_note_tensor(struct device *device, uintptr_t address, int64_t change, uint64_t live,
                       uint64_t reserved)
{
    static struct cache {
        uint64_t noted, small, reserved;
    } caches[MAX_ORDINALS];
    struct cache *cache = &caches[device->ordinal];
    unsigned place = device_place(device);
    torch_unhush();
    if (change > 0 && !device->was_used)
        device->was_used = true;
    segments_note_tensor(device, address, change);

    bool is_large = change >= LEAST_NOTED_BYTES || change <= -LEAST_NOTED_BYTES;
    cache->noted += is_large ? (uint64_t)change : 0;
    uint64_t small = minus(live, cache->noted);
    reserved = minus(reserved, device->relocated);
    if (reserved != cache->reserved || small / MIB != cache->small / MIB) {
        *cache = (struct cache){cache->noted, small, reserved};
        note(JOURNAL_CACHE, place, reserved, small);
    }
    if (is_large && change < 0)
        note(JOURNAL_FREED, place, address, 0);
    else if (is_large && torch_purpose == FOR_THE_JOB)
        note_allocation(JOURNAL_TENSOR, place, address, (uint64_t)change, NULL);
}
