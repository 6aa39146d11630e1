#include "runtime/gpu/memory/backing.h"

#include "base/sys.h"
#include "job/job.h"
#include "job/tuning.h"
#include "runtime/gpu/memory/host_memory.h"
#include "runtime/gpu/memory/virtual_memory.h"

static enum shortage pin(struct spare *spare)
{
    enum shortage shortage = host_memory_charge(spare->bytes, &spare->reservation);
    if (shortage)
        return shortage;
    void *host = NULL;
    bool made = spare->backing == BACKING_PINNED
                    ? host_memory_pin(&spare->reservation, &host)
                    : virtual_memory_create_on_host(spare->device, spare->bytes,
                                                    spare->is_exportable, &spare->key);
    if (!made) {
        host_memory_refund(spare->bytes, spare->reservation);
        return SHORT_OF_PINNING;
    }
    spare->key = host ? (uintptr_t)host : spare->key;
    spares_note_pinning();
    return SHORT_OF_NOTHING;
}

static enum shortage take_or_pin(struct spare *spare, uint64_t max_bytes, const CUstream *stream)
{
    if (spares_take(spare, max_bytes, stream))
        return SHORT_OF_NOTHING;
    enum shortage shortage = pin(spare);
    return shortage && spares_free(true) ? pin(spare) : shortage;
}

static enum shortage in_pinned_memory(const struct request *request, struct allocation *allocation)
{
    uint64_t bytes = round_up(request->bytes, SMALL_ALIGNMENT);
    struct spare spare = {BACKING_PINNED, .bytes = bytes, request->device, request->context};
    enum shortage shortage =
        take_or_pin(&spare, bytes + bytes / SPARE_SLACK_DIVISOR + KIB,
                    request->kind == REQUEST_STREAM_ORDERED ? &request->stream : NULL);
    *allocation = (struct allocation){.key = spare.key,
                                      .backing = BACKING_PINNED,
                                      .host_bytes = spare.bytes,
                                      .reservation = spare.reservation};
    return shortage;
}

/* A handle's head is made by the job's own call, so that it has the properties that it asked for.
 */
static bool make_head(const struct request *request, struct allocation *allocation)
{
    if (request->kind == REQUEST_PLAIN)
        return virtual_memory_create_split(allocation);
    struct request head = *request;
    head.bytes = allocation->device_bytes;
    bool made = head.ask_driver(&head) == CUDA_SUCCESS;
    allocation->key = *head.result;
    return made;
}

static bool split(const struct request *request, uint64_t room, struct allocation *allocation)
{
    struct device *device = request->device;
    uint64_t granule = room >= DEVICE_PAGE_BYTES ? virtual_memory_granule(device) : 0;
    if (!granule || room < granule || request->bytes <= granule ||
        (request->kind == REQUEST_HANDLE && request->bytes % granule))
        return false;
    uint64_t bytes = round_up(request->bytes, granule);
    uint64_t least = max_u64(sub_sat(bytes, room / granule * granule), granule);
    struct spare tail = {BACKING_HOST_VMM, .bytes = least, device};
    if (take_or_pin(&tail, min_u64(least + least / SPARE_SLACK_DIVISOR, bytes - granule), NULL))
        return false;
    *allocation = (struct allocation){.backing = BACKING_SPLIT,
                                      .device = device,
                                      .tail = tail.key,
                                      .is_reversed = request->kind == REQUEST_HANDLE &&
                                                     framework_fills_downwards(request->framework),
                                      .device_bytes = bytes - tail.bytes,
                                      .host_bytes = tail.bytes,
                                      .reservation = tail.reservation};
    if (device_charge(device, allocation->device_bytes, false)) {
        if (make_head(request, allocation))
            return true;
        device_refund(device, allocation->device_bytes);
    }
    spares_add(tail);
    return false;
}

static enum shortage as_host_handle(const struct request *request, struct allocation *allocation)
{
    uint64_t granule = virtual_memory_granule(request->device);
    if (!granule || request->bytes % granule)
        return SHORT_OF_VIRTUAL_MEMORY;
    struct spare spare = {BACKING_HOST_VMM, .bytes = request->bytes, request->device,
                          .is_exportable = request->properties->requestedHandleTypes &
                                           CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR};
    enum shortage shortage = take_or_pin(&spare, spare.bytes, NULL);
    *allocation = (struct allocation){.key = spare.key,
                                      .backing = BACKING_HOST_VMM,
                                      .host_bytes = spare.bytes,
                                      .reservation = spare.reservation,
                                      .is_exportable = spare.is_exportable};
    return shortage;
}

enum shortage backing_make(const struct request *request, uint64_t room,
                           struct allocation *allocation)
{
    if (job->settings.overflow == 0)
        return SHORT_OF_OVERFLOW;
    if (request->kind == REQUEST_HANDLE && request->properties->allocFlags.usage)
        return SHORT_OF_VIRTUAL_MEMORY;
    if (request->kind != REQUEST_HANDLE && !request->device->maps_host)
        return SHORT_OF_PINNING;
    if (request->kind != REQUEST_STREAM_ORDERED && split(request, room, allocation))
        return SHORT_OF_NOTHING;
    return request->kind == REQUEST_HANDLE ? as_host_handle(request, allocation)
                                           : in_pinned_memory(request, allocation);
}

struct spare backing_of(const struct allocation *allocation)
{
    bool is_pinned = allocation->backing == BACKING_PINNED;
    return (struct spare){is_pinned ? BACKING_PINNED : BACKING_HOST_VMM,
                          allocation->backing == BACKING_SPLIT ? allocation->tail : allocation->key,
                          allocation->host_bytes,
                          allocation->device,
                          is_pinned ? allocation->context : NULL,
                          allocation->reservation,
                          allocation->is_exportable};
}
