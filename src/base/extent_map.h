/* First-fit allocation of runs of numbered cells, in logarithmic time. The caller locks. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define EXTENT_NONE UINT32_MAX

struct extent_map {
    uint64_t *used;           /* one bit a cell */
    struct extent_node *tree; /* free runs, summarised over the words of `used` */
    uint32_t words;           /* a power of two */
    uint32_t cells;
};

/* `cells` is at most 2^31. Memory is spent only on the cells that have been used. */
bool extent_map_init(struct extent_map *map, uint32_t cells);
void extent_map_destroy(struct extent_map *map);

/* The lowest free run of `count` cells, or EXTENT_NONE. It stays free until claimed. */
uint32_t extent_map_find(const struct extent_map *map, uint32_t count);
bool extent_map_is_free(const struct extent_map *map, uint32_t first, uint32_t count);
void extent_map_claim(struct extent_map *map, uint32_t first, uint32_t count);
void extent_map_release(struct extent_map *map, uint32_t first, uint32_t count);
