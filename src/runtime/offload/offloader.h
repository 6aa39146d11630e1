/*
 * Offloads the tensors that a framework has saved for backward on one device. The lane decides and
 * copies; the framework owns the memory, and carries out the lane's orders:
 *
 *              ORDER_SEND            ORDER_DROP         ORDER_FETCH            lane_use
 *    HERE ------------------> LEAVING ---------> AWAY -------------> ARRIVING ---------> HERE
 *      ^---------lane_use-------'
 *
 * Invariants:
 *  1. An outward copy starts after the work that the framework had queued when it was ordered.
 *  2. The source is dropped only when the copy has finished. The thread waits, and not a stream,
 *     because the framework does not say on which stream it will reuse that memory.
 *  3. An inward copy starts after the work that had used its target before.
 *  4. A stream that uses or frees a fetched tensor waits for that copy.
 *  5. A tensor that has been used during a graph capture never leaves again.
 *
 * Calls on one lane must not overlap. Functions that return int give 0 or -errno.
 */
#pragma once

#include "runtime/offload/copy_backend.h"

struct lane;
struct item;

enum order {
    ORDER_NONE,
    ORDER_SEND,  /* call lane_send, unless anyone else holds the tensor */
    ORDER_DROP,  /* let go of its memory */
    ORDER_FETCH, /* allocate memory on its stream and call lane_fetch, if that is possible */
    ORDER_FLUSH, /* give the cache's idle memory back to the device; this names no item */
};

struct lane *lane_open(struct mover *mover);

/* Renews the figures and starts a round of lane_next. With `retry`, declined items come again. */
void lane_observe(struct lane *lane, struct usage usage, bool retry);

/*
 * Where figures are dear: starts a round on the guess that `bytes` have been allocated since the
 * last. False if a guess will not do.
 */
bool lane_assume(struct lane *lane, uint64_t bytes);

/* NULL if the tensor cannot be offloaded. */
struct item *lane_save(struct lane *lane, uint64_t bytes, stream_t stream);

/* `stream` is the caller's current one. May wait for a copy. */
enum order lane_next(struct lane *lane, stream_t stream, struct item **item);

int lane_send(struct lane *lane, struct item *item, uint64_t address, uint64_t bytes,
              stream_t stream);
int lane_fetch(struct lane *lane, struct item *item, uint64_t address);

/* Backward has got to this item: the next round makes room for it, and fetches what follows. */
void lane_approach(struct lane *lane, struct item *item);

/* Makes an item that is not AWAY usable on `stream`. */
int lane_use(struct lane *lane, struct item *item, stream_t stream);

/* Afterwards the framework may free the item's memory. */
void lane_forget(struct lane *lane, struct item *item);

/* Bytes of other tensors that should move to host memory, since offloading has not been enough. */
uint64_t lane_take_shortfall(struct lane *lane);

/* A stream in which the framework allocates nothing by itself. */
stream_t lane_private_stream(const struct lane *lane);

struct lane_figures {
    uint64_t sent, fetched, most_away, staging;
};

struct lane_figures lane_figures(struct lane *lane);
