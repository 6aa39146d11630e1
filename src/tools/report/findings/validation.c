/* Findings about validation that needs more memory than it should. */
#include "tools/report/findings/rules.h"

/* A pass that keeps no graph has a layer's input, its output and a little more. */
enum { MIN_GRAPH_BLOCKS = 4 };

bool find_validation_gradients(const struct rule_input *input, struct memory_finding *finding)
{
    const struct interval *interval = &input->memory->largest_graph;
    if (interval->figures.graph_blocks < MIN_GRAPH_BLOCKS ||
        !matters(input, interval->figures.graph_bytes))
        return false;
    finding->urgency = A_FAULT;
    finding->bytes = interval->figures.graph_bytes;
    finding->origin = interval->figures.graph_origin;
    finding->time = interval->figures.start;
    text_add(&finding->title, "Gradients are on in validation, which holds %s of %s",
             SIZE_TEXT(finding->bytes), input->memory->name);
    text_add(&finding->evidence,
             "After step %" PRIu64 " the model ran with gradients enabled and no backward pass "
             "followed. %" PRIu64 " of its tensors were alive at once, the largest made at %s.",
             interval->figures.steps, interval->figures.graph_blocks,
             cite(input, finding->origin).chars);
    text_add(&finding->change, "Run validation under `torch.no_grad()`; `model.eval()` does not "
                               "turn gradients off.");
    return true;
}

bool find_validation_peak(const struct rule_input *input, struct memory_finding *finding)
{
    const struct memory *memory = input->memory;
    const struct interval *interval = &memory->highest_validation;
    uint64_t training = 0;
    for (size_t i = 0; i < memory->step_count; i++)
        training = max_u64(training, memory->steps[i].figures.tracked);
    uint64_t excess = sub_sat(interval->figures.tracked, training);
    const struct memory_finding *growth = already_found(input, "growth");
    if (!training || excess < training / 5 || !matters(input, excess) ||
        already_found(input, "validation-gradients") || (growth && growth->bytes > excess / 3))
        return false;

    finding->urgency = A_FAULT;
    finding->bytes = excess;
    finding->time =
        memory->peak.phase == PHASE_VALIDATION ? memory->peak.time : interval->figures.start;
    for (size_t i = 0; i < memory->peak.holdings && !finding->origin; i++)
        if (origin_of(input, memory->holdings[i].origin)->phase == PHASE_VALIDATION)
            finding->origin = memory->holdings[i].origin;
    text_add(&finding->title, "Validation needs %s more %s than training", SIZE_TEXT(excess),
             memory->name);
    text_add(&finding->evidence,
             "Tensors came to %s in validation after step %" PRIu64 ", and at most %s in training.",
             SIZE_TEXT(interval->figures.tracked), interval->figures.steps, SIZE_TEXT(training));
    if (finding->origin)
        text_add(&finding->evidence, " %s were made at %s.",
                 SIZE_TEXT(held_by(input, finding->origin)), cite(input, finding->origin).chars);
    text_add(&finding->change,
             "The training batch has no effect on this. Validate with a smaller batch, or in tiles "
             "(mmsegmentation: `mode='slide'`), and take `argmax` before resizing logits.");
    return true;
}
