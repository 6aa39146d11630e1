#include "setup/machine/disk_speed.h"

#include "base/hash.h"
#include "base/spill_file.h"
#include "base/sys.h"

#include <string.h>

#define BLOCK_BYTES (2 * MIB)
#define MAX_MEASURED_BYTES (64 * MIB)
#define LONGEST_MEASUREMENT SECOND

static uint64_t per_second(uint64_t bytes, uint64_t since)
{
    return bytes * SECOND / max_u64(sys_now() - since, 1);
}

const char *disk_speed_measure(const char *folder, uint64_t free_bytes, struct disk_speed *speed)
{
    static _Alignas(SECTOR_BYTES) uint64_t block[BLOCK_BYTES / sizeof(uint64_t)];
    for (size_t i = 0; i < COUNT_OF(block); i++)
        block[i] = hash_mix(1, i);
    uint64_t most = clamp_u64(free_bytes / 4, BLOCK_BYTES, MAX_MEASURED_BYTES);
    struct spill_file file = {0};
    int error = spill_file_create(&file, folder);
    if (error)
        return strerror(-error);
    spill_file_extend(&file, 0, most);

    uint64_t bytes = 0;
    uint64_t start = sys_now();
    for (; !error && bytes < most && sys_now() - start < LONGEST_MEASUREMENT;
         bytes += BLOCK_BYTES) {
        block[0] = bytes;
        error = spill_file_write(&file, &(struct iovec){block, BLOCK_BYTES}, 1, bytes);
    }
    speed->write = per_second(bytes, start);

    start = sys_now();
    for (uint64_t offset = 0; !error && offset < bytes; offset += BLOCK_BYTES) {
        error = spill_file_read(&file, &(struct iovec){block, BLOCK_BYTES}, 1, offset);
        if (!error && block[0] != offset)
            return "it does not return what was written";
    }
    speed->read = per_second(bytes, start);
    speed->direct = file.direct;
    return error ? strerror(-error) : NULL;
}
