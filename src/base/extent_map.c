#include "base/extent_map.h"

#include "base/sys.h"

enum { WORD_CELLS = 64 };

/* Free runs within a span: at its start, at its end, and the longest anywhere. */
struct runs {
    uint32_t head, tail, longest;
};

/* Stored as span minus run, so that untouched zero pages mean "all free". Node 1 is the root. */
struct extent_node {
    struct runs shortfall;
};

static struct runs runs_in_word(uint64_t used)
{
    if (used == 0)
        return (struct runs){WORD_CELLS, WORD_CELLS, WORD_CELLS};
    uint32_t longest = 0;
    for (uint64_t free = ~used; free; free &= free >> 1)
        longest++;
    return (struct runs){(uint32_t)__builtin_ctzll(used), (uint32_t)__builtin_clzll(used), longest};
}

static struct runs complement(struct runs runs, uint32_t span)
{
    return (struct runs){span - runs.head, span - runs.tail, span - runs.longest};
}

static struct runs runs_in(const struct extent_map *map, uint32_t node, uint32_t span)
{
    if (node >= map->words)
        return runs_in_word(map->used[node - map->words]);
    return complement(map->tree[node].shortfall, span);
}

static void summarise(struct extent_map *map, uint32_t node, uint32_t half)
{
    struct runs left = runs_in(map, 2 * node, half);
    struct runs right = runs_in(map, 2 * node + 1, half);
    struct runs both = {
        .head = left.head == half ? half + right.head : left.head,
        .tail = right.tail == half ? half + left.tail : right.tail,
        .longest = (uint32_t)max_u64(max_u64(left.longest, right.longest), left.tail + right.head),
    };
    map->tree[node].shortfall = complement(both, 2 * half);
}

/* The bits of word `word` that lie within the run. */
static uint64_t word_mask(uint32_t word, uint32_t first, uint32_t count)
{
    uint64_t base = (uint64_t)word * WORD_CELLS;
    uint64_t low = sub_sat(first, base);
    uint64_t high = min_u64(first + count - base, WORD_CELLS);
    return (UINT64_MAX >> (WORD_CELLS - high)) & (UINT64_MAX << low);
}

static void flip(struct extent_map *map, uint32_t first, uint32_t count, bool was_used)
{
    uint32_t low = first / WORD_CELLS;
    uint32_t high = (first + count - 1) / WORD_CELLS;
    for (uint32_t word = low; word <= high; word++) {
        uint64_t mask = word_mask(word, first, count);
        CHECK((map->used[word] & mask) == (was_used ? mask : 0));
        map->used[word] ^= mask;
    }
    low += map->words;
    high += map->words;
    for (uint32_t half = WORD_CELLS; low > 1; half *= 2) {
        low /= 2;
        high /= 2;
        for (uint32_t node = low; node <= high; node++)
            summarise(map, node, half);
    }
}

bool extent_map_init(struct extent_map *map, uint32_t cells)
{
    *map = (struct extent_map){.words = 1, .cells = cells};
    while ((uint64_t)map->words * WORD_CELLS < cells)
        map->words *= 2;
    map->used = sys_table(map->words * sizeof *map->used);
    map->tree = sys_table(map->words * sizeof *map->tree);
    if (map->used && map->tree)
        return true;
    extent_map_destroy(map);
    return false;
}

void extent_map_destroy(struct extent_map *map)
{
    sys_unmap(map->used, map->words * sizeof *map->used);
    sys_unmap(map->tree, map->words * sizeof *map->tree);
    *map = (struct extent_map){0};
}

static uint32_t first_fit(const struct extent_map *map, uint32_t count)
{
    uint32_t node = 1;
    uint32_t start = 0;
    uint32_t span = map->words * WORD_CELLS;
    if (runs_in(map, node, span).longest < count)
        return EXTENT_NONE;
    while (node < map->words) {
        span /= 2;
        node *= 2;
        struct runs left = runs_in(map, node, span);
        if (left.longest >= count)
            continue;
        node++;
        start += span;
        if (left.tail + runs_in(map, node, span).head >= count)
            return start - left.tail;
    }
    uint64_t starts = ~map->used[node - map->words];
    for (uint32_t length = 1; length < count; length++)
        starts &= starts >> 1;
    return start + (uint32_t)__builtin_ctzll(starts);
}

uint32_t extent_map_find(const struct extent_map *map, uint32_t count)
{
    uint32_t first = first_fit(map, count);
    return (uint64_t)first + count <= map->cells ? first : EXTENT_NONE;
}

bool extent_map_is_free(const struct extent_map *map, uint32_t first, uint32_t count)
{
    if ((uint64_t)first + count > map->cells)
        return false;
    for (uint32_t word = first / WORD_CELLS; word <= (first + count - 1) / WORD_CELLS; word++)
        if (map->used[word] & word_mask(word, first, count))
            return false;
    return true;
}

void extent_map_claim(struct extent_map *map, uint32_t first, uint32_t count)
{
    flip(map, first, count, false);
}

void extent_map_release(struct extent_map *map, uint32_t first, uint32_t count)
{
    flip(map, first, count, true);
}
