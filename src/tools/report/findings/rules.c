#include "tools/report/findings/rules.h"

#include <string.h>

#define MIN_BYTES_THAT_MATTER (32 * MIB)

const struct memory_finding *already_found(const struct rule_input *input, const char *id)
{
    for (size_t i = 0; i < input->so_far->count; i++) {
        const struct memory_finding *finding = &input->so_far->each[i];
        if (finding->memory == input->memory && strcmp(finding->id, id) == 0)
            return finding;
    }
    return NULL;
}

bool matters(const struct rule_input *input, uint64_t bytes)
{
    return bytes >= max_u64(MIN_BYTES_THAT_MATTER, input->memory->peak.bytes / 20);
}

uint64_t held_by(const struct rule_input *input, uint64_t origin)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < input->memory->peak.holdings; i++)
        if (input->memory->holdings[i].origin == origin)
            bytes += input->memory->holdings[i].bytes;
    return bytes;
}

struct text cite(const struct rule_input *input, uint64_t origin)
{
    struct text words = words_for_origin(origin_of(input, origin));
    const char *source = origin_of(input, origin)->texts[ORIGIN_SOURCE];
    if (source && !strchr(source, '`'))
        text_add(&words, ", `%s`", source);
    return words;
}
