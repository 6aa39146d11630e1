#include "ideal_cache.h"

#define NEVER UINT64_MAX

struct piece {
    uint64_t rank;     /* the highest is evicted first */
    uint32_t position; /* in the heap, from 1; 0 unless it is resident */
    bool dirty, stored;
};

/* The resident pieces are in a binary heap, with the highest rank on top. */
struct cache {
    struct piece *pieces, **heap;
    uint32_t count;
};

static void put(struct cache *cache, struct piece *piece, uint32_t position)
{
    cache->heap[position] = piece;
    piece->position = position;
}

static void settle(struct cache *cache, struct piece *piece, uint32_t position)
{
    for (; position > 1 && cache->heap[position / 2]->rank < piece->rank; position /= 2)
        put(cache, cache->heap[position / 2], position);
    for (uint32_t child; (child = 2 * position) <= cache->count; position = child) {
        child += child < cache->count && cache->heap[child + 1]->rank > cache->heap[child]->rank;
        if (cache->heap[child]->rank <= piece->rank)
            break;
        put(cache, cache->heap[child], position);
    }
    put(cache, piece, position);
}

static void drop(struct cache *cache, struct piece *piece)
{
    struct piece *last = cache->heap[cache->count--];
    if (last != piece)
        settle(cache, last, piece->position);
    piece->position = 0;
}

static void use(struct cache *cache, struct piece *piece, bool is_write, uint64_t limit,
                struct traffic *traffic)
{
    while (!piece->position && cache->count && (cache->count + 1ULL) * PIECE_BYTES > limit) {
        struct piece *victim = cache->heap[1];
        traffic->written += victim->dirty ? PIECE_BYTES : 0;
        victim->stored = true;
        victim->dirty = false;
        drop(cache, victim);
    }
    traffic->read += !piece->position && piece->stored ? PIECE_BYTES : 0;
    piece->dirty |= is_write || !piece->stored;
    settle(cache, piece, piece->position ? piece->position : ++cache->count);
}

static bool is_free(const struct trace_event *event)
{
    return event->kind == TRACE_CHUNK && event->bytes == 0;
}

/* The number of pieces that an event uses or frees, and the first. */
static size_t pieces_of(const struct trace_event *event, size_t *first)
{
    bool is_use = event->kind == TRACE_READ || event->kind == TRACE_WRITE;
    uint64_t bytes = is_use ? event->bytes : is_free(event) ? CHUNK_BYTES : 0;
    *first = bytes ? event->offset / bytes * bytes / PIECE_BYTES : 0;
    return bytes / PIECE_BYTES;
}

/* For each piece of each event, its next event. A free counts: until then it need not be written.
 */
static void find_next_uses(const struct trace_event *events, size_t count, uint64_t *next_uses)
{
    size_t bytes = events->bytes / PIECE_BYTES * sizeof(uint64_t);
    uint64_t *upcoming = sys_table(bytes);
    CHECK(upcoming);
    for (size_t at = count; at-- > 0;) {
        size_t first;
        for (size_t i = pieces_of(&events[at], &first); i-- > 0;) {
            next_uses[at * CHUNK_PIECES + i] = upcoming[first + i] ? upcoming[first + i] : NEVER;
            upcoming[first + i] = at;
        }
    }
    sys_unmap(upcoming, bytes);
}

void ideal_cache_replay(const struct trace_event *events, size_t count, enum ideal_rule rule,
                        uint64_t limit, struct traffic *steps)
{
    size_t pieces = events->bytes / PIECE_BYTES;
    struct cache cache = {sys_table(pieces * sizeof(struct piece)),
                          sys_table((pieces + 1) * sizeof(struct piece *)), 0};
    uint64_t *next_uses = sys_table(count * CHUNK_PIECES * sizeof *next_uses);
    CHECK(cache.pieces && cache.heap && next_uses);
    find_next_uses(events, count, next_uses);

    uint64_t traced_limit = 0;
    for (size_t at = 0; at < count; at++) {
        const struct trace_event *event = &events[at];
        traced_limit = event->kind == TRACE_LIMIT ? event->detail : traced_limit;
        steps += event->kind == TRACE_STEP_END;
        size_t first;
        for (size_t i = 0, used = pieces_of(event, &first); i < used; i++) {
            struct piece *piece = &cache.pieces[first + i];
            if (is_free(event)) {
                if (piece->position)
                    drop(&cache, piece);
                *piece = (struct piece){0};
            } else {
                piece->rank = rule == RULE_BELADY ? next_uses[at * CHUNK_PIECES + i] : NEVER - at;
                use(&cache, piece, event->kind == TRACE_WRITE, limit ? limit : traced_limit, steps);
            }
        }
    }
    sys_unmap(cache.pieces, pieces * sizeof(struct piece));
    sys_unmap(cache.heap, (pieces + 1) * sizeof(struct piece *));
    sys_unmap(next_uses, count * CHUNK_PIECES * sizeof *next_uses);
}
