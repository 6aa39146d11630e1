#include "runtime/offload/use_order.h"

#include "base/sys.h"

enum { EVENTS = 1 << 16, MAX_PREDICTIONS = 1024, PREDICTIONS_PER_CHANGE = 128 };

/* A tensor moves as a whole. */
#define STRIPE_BYTES ((uint64_t)1 << 60)

void use_order_init(struct use_order *use_order)
{
    *use_order = (struct use_order){.forecast = forecast_create(EVENTS, STRIPE_BYTES)};
    TAILQ_INIT(&use_order->nodes);
}

static void move_to_front(struct use_order *use_order, struct use_node *node)
{
    TAILQ_REMOVE(&use_order->nodes, node, link);
    TAILQ_INSERT_HEAD(&use_order->nodes, node, link);
}

/* Saves have no call site. Their sizes change with the input, but rarely their ratios. */
static uint32_t site_of(struct use_order *use_order, uint64_t bytes)
{
    uint64_t ratio = (bytes << 16) / max_u64(use_order->previous_bytes, 1);
    use_order->previous_bytes = bytes;
    return (uint32_t)__builtin_clzll((ratio + ratio / 2) | 1);
}

void use_order_add(struct use_order *use_order, struct use_node *node, uint64_t bytes,
                   bool begins_step)
{
    TAILQ_INSERT_HEAD(&use_order->nodes, node, link);
    use_order->changes += 1;
    if (use_order->forecast && begins_step)
        forecast_end_step(use_order->forecast);
    node->forecast_id =
        use_order->forecast
            ? forecast_allocate(use_order->forecast, site_of(use_order, bytes), bytes, node)
            : 0;
}

void use_order_note_use(struct use_order *use_order, struct use_node *node)
{
    forecast_touch(use_order->forecast, node->forecast_id, 0);
    use_order->changes++;
}

void use_order_remove(struct use_order *use_order, struct use_node *node)
{
    forecast_free(use_order->forecast, node->forecast_id);
    TAILQ_REMOVE(&use_order->nodes, node, link);
}

void use_order_sort(struct use_order *use_order, struct use_node *wanted)
{
    if (!use_order->forecast || use_order->changes <= use_order->sort_interval)
        return;
    use_order->changes = 0;
    struct prediction predictions[MAX_PREDICTIONS];
    size_t count = forecast_predict(use_order->forecast, predictions, MAX_PREDICTIONS);
    use_order->sort_interval = count / PREDICTIONS_PER_CHANGE;
    uint64_t unsaved[2] = {0}; /* wanted after all that is saved already, and before some of it */
    bool passed_saved = false;
    for (const struct prediction *next = predictions + count; next-- > predictions;) {
        if (next->is_free)
            continue;
        if (next->owner) {
            move_to_front(use_order, next->owner);
            passed_saved = true;
        } else if (!next->in_next_step) {
            unsaved[passed_saved] += next->bytes;
        }
    }
    use_order->better_to_come = passed_saved && unsaved[0] > unsaved[1];
    if (wanted && count) {
        move_to_front(use_order, wanted);
    }
}
