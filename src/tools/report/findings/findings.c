#include "setup/text/say.h"
#include "tools/report/findings/rules.h"

#include <stdlib.h>
#include <string.h>

#define MIN_BYTES_THAT_MATTER (32 * MIB)

/* A rule may keep silent about what one above it has explained. Scripts see the names. */
static const struct {
    const char *id;
    rule *find;
} rules[] = {
    {"validation-gradients", find_validation_gradients},
    {"growth", find_growth},
    {"growth", find_small_growth},
    {"validation-peak", find_validation_peak},
    {"outlier-allocation", find_outlier},
    {"outlier-step", find_outlier_step},
    {"checkpoint-kept", find_checkpoint},
    {"fragmentation", find_fragmentation},
    {"worker-copies", find_worker_copies},
    {"shared-memory", find_shared_memory},
    {"large-allocation", find_large_allocation},
    {"optimizer-state", find_optimizer_state},
    {"activations", find_activations},
    {"gpu-too-small", find_gpu_too_small},
};

const struct memory_finding *already_found(const struct rule_input *rule_input, const char *id)
{
    for (size_t i = 0; i < rule_input->so_far->count; i++) {
        const struct memory_finding *finding = &rule_input->so_far->each[i];
        if (finding->memory == rule_input->memory && strcmp(finding->id, id) == 0)
            return finding;
    }
    return NULL;
}

bool matters(const struct rule_input *rule_input, uint64_t bytes)
{
    return bytes >= max_u64(MIN_BYTES_THAT_MATTER, rule_input->memory->peak.bytes / 20);
}

uint64_t held_by(const struct rule_input *rule_input, uint64_t origin)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < rule_input->memory->peak.holdings; i++)
        if (rule_input->memory->holdings[i].origin == origin)
            bytes += rule_input->memory->holdings[i].bytes;
    return bytes;
}

struct text cite(const struct rule_input *rule_input, uint64_t origin)
{
    struct text words = words_for_origin(origin_of(rule_input, origin));
    const char *source = origin_of(rule_input, origin)->texts[ORIGIN_SOURCE];
    if (source && !strchr(source, '`'))
        text_add(&words, ", `%s`", source);
    return words;
}

/* Among equals, the order of the memories and of the rules holds. */
static void insert(struct findings *findings, const struct memory_finding *finding)
{
    size_t place = findings->count++;
    for (; place && findings->each[place - 1].urgency < finding->urgency; place--)
        findings->each[place] = findings->each[place - 1];
    findings->each[place] = *finding;
}

struct findings *findings_find(const struct profile *profile)
{
    struct findings *findings = calloc(1, sizeof *findings);
    if (!findings)
        fail("out of memory");
    const struct memory *memories[PLACE_COUNT];
    /* A job's other GPUs would repeat the busiest one's. */
    size_t count = min_u64(profile_memories(profile, memories), 2);
    for (size_t i = 0; i < count; i++) {
        struct rule_input rule_input = {profile, memories[i], .so_far = findings};
        memory_kinds(memories[i], rule_input.kinds);
        for (size_t k = 0; k < COUNT_OF(rules) && findings->count < MAX_FINDINGS; k++) {
            struct memory_finding finding = {.id = rules[k].id, .memory = memories[i]};
            if (!rules[k].find(&rule_input, &finding))
                continue;
            /* Cutting a long name short may have split a character. */
            text_make_printable(&finding.title);
            text_make_printable(&finding.evidence);
            insert(findings, &finding);
        }
    }
    return findings;
}
