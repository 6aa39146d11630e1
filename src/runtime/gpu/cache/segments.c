#include "runtime/gpu/cache/segments.h"

#include "base/sys.h"
#include "runtime/gpu/driver/ranges.h"

#include <pthread.h>
#include <stdlib.h>

struct segment {
    struct range range;
    struct cache *cache;
    uint64_t device_bytes; /* at its start; the rest is host memory */
    uint64_t live, live_in_host;
    uint64_t idle_since, idle_since_mark;
    bool relocated, outlived_flush;
    struct segment *previous, *next;
};

static struct cache {
    struct cache_figures figures;
    uint64_t peaks[PEAK_READERS], marks;
    struct segment *segments;
} caches[MAX_ORDINALS];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct ranges by_address;

static bool is_idle(const struct segment *segment)
{
    return !segment->live && !segment->outlived_flush;
}

/* Adds the segment to its cache's figures (1), or takes it out (-1). */
static void count(const struct segment *segment, uint64_t sign)
{
    struct cache_figures *figures = &segment->cache->figures;
    if (segment->relocated)
        return;
    figures->live += sign * segment->live;
    figures->live_in_host += sign * segment->live_in_host;
    figures->on_device += sign * segment->device_bytes;
    if (is_idle(segment)) {
        figures->idle_on_device += sign * segment->device_bytes;
        figures->idle_in_host += sign * (segment->range.bytes - segment->device_bytes);
    }
}

static bool remove_overlapping(CUdeviceptr address, uint64_t bytes)
{
    bool relocated = false;
    for (struct segment *segment; bytes && (segment = ranges_find(&by_address, address, bytes));) {
        relocated |= segment->relocated;
        count(segment, -(uint64_t)1);
        ranges_remove(&by_address, &segment->range);
        *(segment->previous ? &segment->previous->next : &segment->cache->segments) = segment->next;
        if (segment->next)
            segment->next->previous = segment->previous;
        free(segment);
    }
    return relocated;
}

void segments_add(const struct allocation *allocation, CUdeviceptr address, uint64_t bytes)
{
    struct cache *cache = &caches[allocation->device->ordinal];
    struct segment *segment = malloc(sizeof *segment);
    CHECK(segment);
    pthread_mutex_lock(&lock);
    remove_overlapping(address, bytes);
    *segment = (struct segment){.range = {address, bytes},
                                .cache = cache,
                                .device_bytes = min_u64(allocation->device_bytes, bytes),
                                .idle_since = sys_now(),
                                .idle_since_mark = cache->marks,
                                .relocated = allocation->relocated,
                                .next = cache->segments};
    if (segment->next)
        segment->next->previous = segment;
    cache->segments = segment;
    ranges_add(&by_address, &segment->range);
    count(segment, 1);
    pthread_mutex_unlock(&lock);
}

bool segments_remove(CUdeviceptr address, uint64_t bytes)
{
    pthread_mutex_lock(&lock);
    bool relocated = remove_overlapping(address, bytes);
    pthread_mutex_unlock(&lock);
    return relocated;
}

bool segments_is_relocated(CUdeviceptr address)
{
    pthread_mutex_lock(&lock);
    const struct segment *segment = ranges_find(&by_address, address, 1);
    bool relocated = segment && segment->relocated;
    pthread_mutex_unlock(&lock);
    return relocated;
}

static void note_part(struct segment *segment, uint64_t start, uint64_t end, bool has_come)
{
    uint64_t in_host = sub_sat(end, max_u64(start, segment->range.start + segment->device_bytes));
    count(segment, -(uint64_t)1);
    segment->live = has_come ? segment->live + (end - start) : sub_sat(segment->live, end - start);
    segment->live_in_host =
        has_come ? segment->live_in_host + in_host : sub_sat(segment->live_in_host, in_host);
    segment->outlived_flush = false;
    count(segment, 1);
    if (!segment->live && segment->device_bytes < segment->range.bytes) {
        segment->idle_since = sys_now();
        segment->idle_since_mark = segment->cache->marks;
    }
}

void segments_note_tensor(const struct device *device, CUdeviceptr address, int64_t change)
{
    struct cache *cache = &caches[device->ordinal];
    uint64_t end = address + (uint64_t)llabs(change);
    pthread_mutex_lock(&lock);
    for (struct segment *segment;
         address < end && (segment = ranges_find(&by_address, address, 1));) {
        uint64_t part_end = min_u64(end, segment->range.start + segment->range.bytes);
        note_part(segment, address, part_end, change > 0);
        address = part_end;
        cache->figures.is_reported = true;
    }
    for (size_t reader = 0; reader < PEAK_READERS; reader++)
        cache->peaks[reader] = max_u64(cache->peaks[reader], cache->figures.live);
    DEBUG_CHECK(cache->figures.live - cache->figures.live_in_host + cache->figures.idle_on_device <=
                cache->figures.on_device);
    pthread_mutex_unlock(&lock);
}

struct cache_figures segments_figures(const struct device *device)
{
    pthread_mutex_lock(&lock);
    struct cache_figures figures = caches[device->ordinal].figures;
    pthread_mutex_unlock(&lock);
    return figures.is_reported ? figures : (struct cache_figures){0};
}

uint64_t segments_take_peak(const struct device *device, enum peak_reader reader)
{
    struct cache *cache = &caches[device->ordinal];
    pthread_mutex_lock(&lock);
    uint64_t peak = cache->peaks[reader];
    cache->peaks[reader] = cache->figures.live;
    pthread_mutex_unlock(&lock);
    return peak;
}

void segments_note_flush(const struct device *device)
{
    pthread_mutex_lock(&lock);
    for (struct segment *each = caches[device->ordinal].segments; each; each = each->next) {
        count(each, -(uint64_t)1);
        each->outlived_flush = !each->live;
        count(each, 1);
    }
    pthread_mutex_unlock(&lock);
}

void segments_mark(const struct device *device)
{
    pthread_mutex_lock(&lock);
    caches[device->ordinal].marks++;
    pthread_mutex_unlock(&lock);
}

struct idleness segments_idleness(const struct device *device)
{
    const struct cache *cache = &caches[device->ordinal];
    struct idleness longest = {0};
    pthread_mutex_lock(&lock);
    uint64_t now = sys_now();
    for (const struct segment *each = cache->segments; each; each = each->next)
        if (is_idle(each) && each->device_bytes < each->range.bytes &&
            now - each->idle_since > longest.nanoseconds)
            longest =
                (struct idleness){now - each->idle_since, cache->marks - each->idle_since_mark};
    pthread_mutex_unlock(&lock);
    return longest;
}
