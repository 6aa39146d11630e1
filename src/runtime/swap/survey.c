#include "runtime/swap/survey.h"

#include "job/tuning.h"
#include "runtime/swap/found.h"

#include <string.h>

/* The only paths that are kept. */
static const char library[] = "library", other[] = "";

static struct survey survey;
static size_t capacity;
static const struct swap_client *client;
static struct descriptor maps_file, page_map;

static bool is_device(const char *path)
{
    static const char *const memory[] = {"/dev/zero", "/dev/shm/", "/dev/hugepages/"};
    for (size_t i = 0; i < COUNT_OF(memory); i++)
        if (strncmp(path, memory[i], strlen(memory[i])) == 0)
            return false;
    return strncmp(path, "/dev/", strlen("/dev/")) == 0;
}

static void note_mapping(const char *line, void *unused)
{
    (void)unused;
    struct mapping mapping;
    if (!procfs_mapping(line, &mapping))
        return;
    survey.has_device |= is_device(mapping.path);
    survey.has_unseen_writer |= client->may_write_unseen(&mapping);
    mapping.path = strstr(mapping.path, ".so") ? library : other;
    if (survey.count < capacity)
        survey.mappings[survey.count] = mapping;
    survey.count++;
}

static bool read_mappings(void)
{
    bool is_cut_short;
    do {
        if (survey.count >= capacity) {
            sys_unmap(survey.mappings, capacity * sizeof *survey.mappings);
            capacity = 2 * survey.count + 4096;
            survey.mappings = sys_table(capacity * sizeof *survey.mappings);
            capacity = survey.mappings ? capacity : 0;
        }
        survey = (struct survey){.mappings = survey.mappings};
        is_cut_short = !capacity || procfs_open(&maps_file, OWN_MAPS) != 0 ||
                       !procfs_each_line(&maps_file, note_mapping, NULL);
    } while (!is_cut_short && survey.count > capacity);
    return !is_cut_short && survey.count > 0;
}

const struct survey *survey_take(const struct swap_client *new_client)
{
    client = new_client;
    if (!read_mappings() || procfs_open(&page_map, "/proc/thread-self/pagemap") != 0)
        survey.count = 0;
    descriptor_close(&maps_file);
    return survey.count ? &survey : NULL;
}

const struct mapping *survey_mapping_after(uintptr_t address)
{
    size_t low = 0;
    for (size_t high = survey.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (survey.mappings[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low < survey.count ? &survey.mappings[low] : NULL;
}

const struct mapping *survey_mapping_at(uintptr_t address)
{
    const struct mapping *mapping = survey_mapping_after(address);
    return mapping && mapping->start <= address ? mapping : NULL;
}

bool survey_is_code(const struct mapping *mapping)
{
    return mapping->path == library && !mapping->writable &&
           mapping->end - mapping->start >= MIN_LIBRARY_BYTES;
}

/* The table's word counts. What it does not know may have been found. */
static bool first_range(uintptr_t start, uintptr_t end, struct range *range)
{
    bool is_known = ranges_first(start, end, range);
    return found_first(start, is_known ? range->start : end, range) || is_known;
}

static bool is_eligible(const struct range *range)
{
    /* The entry of a heap or a library outlives it. */
    struct range now;
    return range->kind != RANGE_UNKNOWN && range->kind != RANGE_SHARED &&
           !(range->flags & RANGE_KEPT) &&
           (!range_is_found(range) ||
            (found_first(range->start, range->end, &now) && now.start == range->start));
}

bool survey_next_piece(uintptr_t from, struct piece *piece)
{
    for (const struct mapping *mapping;
         (mapping = survey_mapping_after(from)) && mapping->start < RANGES_LIMBO;) {
        struct range *range = &piece->range;
        from = max_u64(from, mapping->start);
        if (!mapping->readable || !first_range(from, mapping->end, range)) {
            from = mapping->end;
            continue;
        }
        if (!is_eligible(range)) {
            from = range->end;
            continue;
        }
        from = range->end = min_u64(range->end, round_up(range->start + 1, GRANULE_BYTES));
        piece->mapping = mapping;
        if (!client->owns((const char *)range->start))
            return true;
    }
    return false;
}

bool piece_can_be_written_out(const struct piece *piece)
{
    const struct mapping *mapping = piece->mapping;
    const struct range *range = &piece->range;
    bool is_as_known = range->kind == RANGE_FILE ? range->shadow && mapping->inode
                                                 : !mapping->inode || range->flags & RANGE_SWAPPED;
    return is_as_known && range->kind != RANGE_UNTRUSTED && mapping->writable && !mapping->shared &&
           !mapping->executable;
}

bool piece_is_near_device(const struct piece *piece)
{
    return survey.has_device &&
           (piece->range.kind == RANGE_ANONYMOUS || range_is_found(&piece->range));
}

static enum page_state state_of(uint64_t entry)
{
    const uint64_t present = 1ULL << 63, in_kernel_swap = 1ULL << 62;
    const uint64_t of_file = 1ULL << 61, exclusive = 1ULL << 56;
    if (!(entry & (present | in_kernel_swap)))
        return PAGE_ABSENT;
    if (entry & of_file)
        return PAGE_CLEAN;
    return entry & exclusive ? PAGE_WRITTEN : PAGE_INHERITED;
}

bool survey_pages(uintptr_t start, uintptr_t end, struct pages *pages)
{
    uint64_t entries[COUNT_OF(pages->states)];
    pages->count = (end - start) / PAGE_BYTES;
    CHECK(pages->count <= COUNT_OF(entries));
    size_t bytes = pages->count * sizeof *entries;
    if (DESCRIPTOR_CALL(&page_map, SYS_pread64, entries, bytes,
                        start / PAGE_BYTES * sizeof *entries) != (long)bytes)
        return false;
    memset(pages->bytes_in, 0, sizeof pages->bytes_in);
    for (size_t i = 0; i < pages->count; i++) {
        pages->states[i] = (uint8_t)state_of(entries[i]);
        pages->bytes_in[pages->states[i]] += PAGE_BYTES;
    }
    return true;
}

/* Absent pages do no harm in a run of clean ones, and make it longer. */
bool pages_next_run(const struct pages *pages, bool clean, struct run *run)
{
    size_t at = run->end;
    while (at < pages->count &&
           (clean ? pages->states[at] != PAGE_CLEAN : pages->states[at] < PAGE_WRITTEN))
        at++;
    run->first = at;
    while (at < pages->count && (pages->states[at] < PAGE_WRITTEN) == clean)
        at++;
    run->end = at;
    return run->first < run->end;
}

void survey_after_fork_in_child(void)
{
    descriptor_close(&page_map); /* it is the parent's */
}
