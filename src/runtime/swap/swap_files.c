#include "runtime/swap/swap_files.h"

#include "job/job.h"

#include <errno.h>

enum { CELL_SECTORS = CELL_BYTES / SECTOR_BYTES, NO_FILE = -1 };

/*
 * The list of mappings can name a file by other numbers than fstat does, as on an overlay. So each
 * file has one page mapped as a marker, whose line gives them.
 */
static struct file {
    uintptr_t marker; /* 0 while vacant */
    uint64_t device, inode;
    bool is_mapped;
} files[MAX_SPILL_FILES];

static int own = NO_FILE;

static struct cell {
    uint32_t born;
    bool is_claimed, is_mapped;
} * cells;
static size_t cell_capacity, cell_count, claimed_cells;

static struct spill_file *file_at(int index)
{
    return spill_space_file(&space_for_swap, (struct extent){.file = (uint8_t)index});
}

static struct extent extent_of(size_t cell)
{
    return (struct extent){(uint32_t)(cell * CELL_SECTORS), cells[cell].born, CELL_SECTORS,
                           (uint8_t)own};
}

static int file_of(const struct mapping *mapping)
{
    for (int i = 0; i < MAX_SPILL_FILES && mapping->inode && !mapping->shared; i++)
        if (files[i].inode == mapping->inode && files[i].device == mapping->device)
            return i;
    return NO_FILE;
}

bool swap_files_place_of(const struct mapping *mapping, uintptr_t address, struct place *place)
{
    int file = file_of(mapping);
    if (file != NO_FILE)
        *place = (struct place){file_at(file), mapping->offset + (address - mapping->start)};
    return file != NO_FILE;
}

bool swap_files_is_private(struct place place, size_t bytes)
{
    if (own == NO_FILE || place.file != file_at(own) || !spill_file_is_intact(place.file))
        return false;
    for (size_t cell = place.offset / CELL_BYTES; cell * CELL_BYTES < place.offset + bytes; cell++)
        if (cell >= cell_count || !cells[cell].is_claimed ||
            !spill_space_is_private(&space_for_swap, extent_of(cell)))
            return false;
    return true;
}

static int adopt(int file)
{
    cell_capacity = min_u64(job->settings.disk / CELL_BYTES, UINT32_MAX / CELL_SECTORS) + 1;
    cells = cells ? cells : sys_table(cell_capacity * sizeof *cells);
    long marker = cells ? SYS(SYS_mmap, 0, PAGE_BYTES, PROT_NONE, MAP_SHARED,
                              file_at(file)->descriptor.number, 0)
                        : -ENOMEM;
    if (marker < 0)
        return (int)marker;
    files[file] = (struct file){.marker = (uintptr_t)marker};
    own = file;
    return 0;
}

int swap_files_claim(size_t bytes, struct place *place)
{
    struct extent extent;
    size_t wanted = round_up(bytes, CELL_BYTES) / CELL_BYTES;
    int error = spill_space_claim(&space_for_swap, (uint16_t)(wanted * CELL_SECTORS), &extent);
    if (error)
        return error;
    if (!spill_file_is_intact(file_at(extent.file)))
        error = -EBADF;
    else if (own == NO_FILE)
        error = adopt(extent.file);
    if (error) {
        spill_space_release(&space_for_swap, extent);
        return error;
    }
    size_t first = extent.sector / CELL_SECTORS;
    CHECK(extent.sector % CELL_SECTORS == 0 && first + wanted <= cell_capacity);
    for (size_t cell = first; cell < first + wanted; cell++)
        cells[cell] = (struct cell){.born = extent.born, .is_claimed = true};
    cell_count = max_u64(cell_count, first + wanted);
    claimed_cells += wanted;
    *place = (struct place){file_at(own), first * CELL_BYTES};
    return 0;
}

static void mark(const struct mapping *mapping)
{
    int file = file_of(mapping);
    if (file == NO_FILE)
        return;
    files[file].is_mapped = true;
    uint64_t end = mapping->offset + (mapping->end - mapping->start);
    for (size_t cell = mapping->offset / CELL_BYTES;
         file == own && cell * CELL_BYTES < end && cell < cell_count; cell++)
        cells[cell].is_mapped = true;
}

void swap_files_identify(void)
{
    for (struct file *file = files; file < files + MAX_SPILL_FILES; file++) {
        const struct mapping *marker = file->marker ? survey_mapping_at(file->marker) : NULL;
        CHECK(!file->marker || (marker && marker->shared && marker->inode));
        if (marker)
            *file = (struct file){file->marker, marker->device, marker->inode, false};
    }
}

void swap_files_sweep(const struct survey *survey)
{
    swap_files_identify();
    for (size_t i = 0; i < survey->count; i++)
        mark(&survey->mappings[i]);
    for (size_t cell = 0; cell < cell_count; cell++) {
        if (cells[cell].is_claimed && !cells[cell].is_mapped) {
            spill_space_release(&space_for_swap, extent_of(cell));
            cells[cell].is_claimed = false;
            claimed_cells--;
        }
        cells[cell].is_mapped = false;
    }
    for (int file = 0; file < MAX_SPILL_FILES; file++) {
        if (files[file].marker && file != own && !files[file].is_mapped) {
            sys_unmap((void *)files[file].marker, PAGE_BYTES);
            spill_space_leave(&space_for_swap, (unsigned)file);
            files[file] = (struct file){0};
        }
    }
}

uint64_t swap_files_bytes(void)
{
    return claimed_cells * CELL_BYTES;
}

void swap_files_after_fork_in_child(void)
{
    if (own != NO_FILE && !claimed_cells) { /* its descriptor has been closed already */
        sys_unmap((void *)files[own].marker, PAGE_BYTES);
        files[own] = (struct file){0};
    }
    sys_unmap(cells, cell_capacity * sizeof *cells);
    cells = NULL;
    cell_count = claimed_cells = 0;
    own = NO_FILE;
}
