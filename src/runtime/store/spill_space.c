#include "runtime/store/spill_space.h"

#include "base/extent_map.h"
#include "base/lock.h"
#include "base/sys.h"
#include "job/job.h"

#include <errno.h>
#include <sys/resource.h>

enum { NO_FILE = -1 };

#define MAX_SECTORS ((uint32_t)1 << 31)
#define GROWTH_SECTORS ((uint32_t)(32 * MIB / SECTOR_BYTES))
#define SWEEP_INTERVAL (100 * MILLISECOND)

/*
 * Released here, but still visible to the children of the forks numbered `extent.born` to
 * `last_loan`.
 */
struct lent_extent {
    struct extent extent;
    uint32_t last_loan;
};

struct spill_space {
    struct lock lock;
    struct spill_file files[MAX_SPILL_FILES];
    uint64_t sectors_in_use[MAX_SPILL_FILES];

    int own; /* the rest describes this file */
    struct extent_map map;
    uint32_t length;
    uint32_t forks;
    uint32_t untracked_forks; /* what was born before this fork is lent for good */
    struct descriptor heir;
    struct lent_extent *lent;
    size_t lent_count;
    uint64_t swept_at;

    bool is_shrinking; /* nothing past `length` may be claimed */
    struct condvar shrunk;
};

struct spill_space space_for_blocks = {.lock.rank = RANK_STORE, .own = NO_FILE};
struct spill_space space_for_swap = {.lock.rank = RANK_SWAP_SPACE, .own = NO_FILE};

static size_t lent_table_bytes(struct spill_space *space)
{
    return space->map.cells * sizeof *space->lent;
}

static void forget_own_file(struct spill_space *space)
{
    sys_unmap(space->lent, lent_table_bytes(space));
    extent_map_destroy(&space->map);
    space->lent = NULL;
    space->lent_count = space->length = space->forks = space->untracked_forks = 0;
    space->own = NO_FILE;
    space->is_shrinking = false;
}

static int create_own_file(struct spill_space *space)
{
    int slot = 0;
    while (descriptor_is_open(&space->files[slot].descriptor))
        if (++slot == MAX_SPILL_FILES)
            return -EMFILE;
    /* The tables count against these limits, and a process can spill no more than it may have. */
    uint64_t most_memory = min_u64(sys_soft_limit(RLIMIT_AS), sys_soft_limit(RLIMIT_DATA));
    uint64_t sectors = min_u64(job->settings.disk / SECTOR_BYTES, most_memory / SECTOR_BYTES * 2);
    sectors = clamp_u64(sectors, 1, MAX_SECTORS);
    int error = -ENOMEM;
    if (extent_map_init(&space->map, (uint32_t)sectors))
        space->lent = sys_table(lent_table_bytes(space));
    if (space->lent)
        error = spill_file_create(&space->files[slot], job->settings.spill_dir);
    if (error) {
        forget_own_file(space);
        return error;
    }
    space->own = slot;
    if (space == &space_for_blocks)
        budget_note_spill_file(space->files[slot].inode, space->files[slot].descriptor.number);
    return 0;
}

/* Takes back what no child can read any more. */
static void sweep_lent(struct spill_space *space)
{
    struct lent_extent asked = {.last_loan = UINT32_MAX};
    bool still_lent = true;
    size_t kept = 0;
    for (size_t i = 0; i < space->lent_count; i++) {
        struct lent_extent lent = space->lent[i];
        if (lent.extent.born != asked.extent.born || lent.last_loan != asked.last_loan) {
            asked = lent;
            still_lent =
                lent.extent.born < space->untracked_forks ||
                spill_file_is_lent(&space->files[space->own], lent.extent.born, lent.last_loan);
        }
        if (still_lent)
            space->lent[kept++] = lent;
        else
            extent_map_release(&space->map, lent.extent.sector, lent.extent.sectors);
    }
    space->lent_count = kept;
    space->swept_at = sys_now();
}

static int grow_to(struct spill_space *space, uint32_t needed)
{
    /* Past `ulimit -f` the kernel would answer with SIGXFSZ. */
    uint64_t most = min_u64(sys_soft_limit(RLIMIT_FSIZE) / SECTOR_BYTES, space->map.cells);
    if (needed > most)
        return -EFBIG;
    uint64_t length = min_u64(round_up(needed, GROWTH_SECTORS), most);
    if (!budget_charge_disk((length - space->length) * SECTOR_BYTES)) {
        length = needed;
        if (!budget_charge_disk((length - space->length) * SECTOR_BYTES))
            return -EDQUOT;
    }
    /* Writes inside the file's size run in parallel; those that extend it do not. */
    spill_file_extend(&space->files[space->own], (uint64_t)space->length * SECTOR_BYTES,
                      (length - space->length) * SECTOR_BYTES);
    space->length = (uint32_t)length;
    return 0;
}

static bool fits_inside(struct spill_space *space, uint32_t first, uint16_t sectors)
{
    return first != EXTENT_NONE && first + sectors <= space->length;
}

static int find_room(struct spill_space *space, uint16_t sectors, uint32_t *first)
{
    *first = extent_map_find(&space->map, sectors);
    while (space->is_shrinking && !fits_inside(space, *first, sectors)) {
        condvar_wait_unlocked(&space->shrunk, &space->lock, WAIT_FOREVER);
        *first = extent_map_find(&space->map, sectors);
    }
    if (!fits_inside(space, *first, sectors) && space->lent_count &&
        sys_now() - space->swept_at > SWEEP_INTERVAL) {
        sweep_lent(space);
        *first = extent_map_find(&space->map, sectors);
    }
    if (fits_inside(space, *first, sectors))
        return 0;
    return *first == EXTENT_NONE ? -EDQUOT : grow_to(space, *first + sectors);
}

int spill_space_claim(struct spill_space *space, uint16_t sectors, struct extent *extent)
{
    lock_acquire(&space->lock);
    uint32_t first = 0;
    int error = space->own == NO_FILE ? create_own_file(space) : 0;
    if (!error)
        error = find_room(space, sectors, &first);
    if (!error) {
        extent_map_claim(&space->map, first, sectors);
        space->sectors_in_use[space->own] += sectors;
        *extent = (struct extent){first, space->forks, sectors, (uint8_t)space->own};
    }
    lock_release(&space->lock);
    return error;
}

static void close_if_unused(struct spill_space *space, int file)
{
    if (file != space->own && space->sectors_in_use[file] == 0)
        spill_file_close(&space->files[file]);
}

void spill_space_release(struct spill_space *space, struct extent extent)
{
    lock_acquire(&space->lock);
    CHECK(space->sectors_in_use[extent.file] >= extent.sectors);
    space->sectors_in_use[extent.file] -= extent.sectors;
    if (extent.file != space->own)
        close_if_unused(space, extent.file);
    else if (extent.born == space->forks)
        extent_map_release(&space->map, extent.sector, extent.sectors);
    else
        space->lent[space->lent_count++] = (struct lent_extent){extent, space->forks - 1};
    lock_release(&space->lock);
}

bool spill_space_is_private(struct spill_space *space, struct extent extent)
{
    lock_acquire(&space->lock);
    bool is_private = extent.file == space->own && extent.born == space->forks;
    lock_release(&space->lock);
    return is_private;
}

void spill_space_leave(struct spill_space *space, unsigned file)
{
    lock_acquire(&space->lock);
    CHECK((int)file != space->own);
    space->sectors_in_use[file] = 0;
    close_if_unused(space, (int)file);
    lock_release(&space->lock);
}

struct spill_file *spill_space_file(struct spill_space *space, struct extent extent)
{
    return &space->files[extent.file];
}

/* Without the lock, since freeing blocks can take seconds and the pager's holder may want it. */
static void shrink_to(struct spill_space *space, uint32_t length)
{
    uint32_t before = space->length;
    uint64_t bytes = (uint64_t)length * SECTOR_BYTES;
    struct spill_file *file = &space->files[space->own];
    space->length = length;
    space->is_shrinking = true;
    lock_release(&space->lock);
    DEBUG_CHECK(!rank_is_held(RANK_PAGER) && !rank_is_held(RANK_STORE));
    int error = spill_file_truncate(file, bytes);
    lock_acquire(&space->lock);
    if (error)
        space->length = before;
    else
        budget_refund_disk((uint64_t)(before - length) * SECTOR_BYTES);
    space->is_shrinking = false;
    condvar_wake_all(&space->shrunk);
}

void spill_space_trim(struct spill_space *space)
{
    lock_acquire(&space->lock);
    if (space->own != NO_FILE && !space->is_shrinking) {
        sweep_lent(space);
        uint32_t length = space->length;
        while (length > 0) {
            uint32_t step = (uint32_t)min_u64(length, GROWTH_SECTORS);
            if (!extent_map_is_free(&space->map, length - step, step))
                break;
            length -= step;
        }
        if (length < space->length)
            shrink_to(space, length);
    }
    lock_release(&space->lock);
}

void spill_space_before_fork(struct spill_space *space)
{
    lock_acquire(&space->lock);
    if (space->own == NO_FILE || space->sectors_in_use[space->own] == 0)
        return;
    if (spill_file_lend(&space->files[space->own], space->forks, &space->heir) != 0)
        space->untracked_forks = space->forks + 1;
    space->forks++;
}

void spill_space_after_fork(struct spill_space *space, bool in_child)
{
    if (in_child && space->own != NO_FILE) {
        int parents = space->own;
        spill_file_inherit(&space->files[parents], &space->heir);
        forget_own_file(space);
        close_if_unused(space, parents);
    }
    descriptor_close(&space->heir);
    lock_release(&space->lock);
}
