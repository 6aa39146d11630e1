/* A GPU that was too small, whatever else is wrong. */
#include "tools/report/findings/rules.h"

static const char *const cures[HOLDING_KINDS] = {
    [HOLDING_OTHER] = "Keep data on the CPU until it is needed.",
    [HOLDING_WEIGHTS] = "Load the weights in half precision or quantised, or split them over GPUs.",
    [HOLDING_GRADIENTS] = "Train fewer weights (LoRA).",
    [HOLDING_OPTIMIZER_STATE] = "Use an optimizer with less state, or train fewer weights (LoRA).",
    [HOLDING_ACTIVATIONS] = "Use a smaller batch, or smaller inputs.",
    [HOLDING_TEMPORARIES] = "Work on the largest tensors in parts.",
    [HOLDING_CHECKPOINT] = "`del` the checkpoint after `load_state_dict`.",
};

static bool has_other_findings(const struct rule_input *input)
{
    for (size_t i = 0; i < input->so_far->count; i++)
        if (input->so_far->each[i].memory == input->memory)
            return true;
    return false;
}

/* Offloading costs little, so alone it is a finding only where nothing else explains it. */
bool find_gpu_too_small(const struct rule_input *input, struct memory_finding *finding)
{
    const struct profile *profile = input->profile;
    const struct memory *memory = input->memory;
    uint64_t overflow = profile->highest.overflow;
    uint64_t offloaded = profile->totals.most_offloaded;
    if (memory->place == PLACE_RAM || !(overflow || (offloaded && !has_other_findings(input))))
        return false;
    size_t largest = HOLDING_OTHER;
    for (size_t kind = 0; kind < HOLDING_KINDS; kind++)
        largest = input->kinds[kind] > input->kinds[largest] ? kind : largest;
    finding->bytes = overflow ? overflow : offloaded;
    finding->time = memory->peak.time;
    text_add(&finding->title, "%s was too small: up to %s %s", memory->name,
             SIZE_TEXT(finding->bytes), overflow ? "overflowed to RAM" : "was offloaded");
    text_add(&finding->evidence, "The job needed %s there, and had at most %s on the card.",
             SIZE_TEXT(memory->peak.bytes + profile_left_out(profile, memory)),
             SIZE_TEXT(memory->peak_held));
    if (overflow)
        text_add(&finding->evidence,
                 " Kernels reach what has overflowed through the link, which is far slower.");
    if (input->kinds[largest]) {
        text_add(&finding->evidence, " The largest part of the peak, %s, is %s.",
                 SIZE_TEXT(input->kinds[largest]), kind_names[largest].words);
        text_add(&finding->change, "%s ", cures[largest]);
    }
    text_add(&finding->change, "With %s of GPU memory nothing would spill.",
             SIZE_TEXT(profile_unspilled_budget(profile, memory)));
    return true;
}
