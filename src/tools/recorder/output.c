#include "tools/recorder/output.h"

#include "tools/record/encoding.h"
#include "tools/recorder/state.h"

#include <math.h>

/* Each stream gets its portion at once, and again each time the job's age grows by a factor of e.
 */
#define YOUTH (60.0 * MICROSECONDS_A_SECOND)

static const double portions[RATIONS] = {
    [RATION_SAMPLES] = MIB,     [RATION_ALLOCATIONS] = MIB, [RATION_PHASES] = MIB / 4.0,
    [RATION_SPANS] = MIB / 2.0, [RATION_PEAKS] = MIB / 4.0,
};

static void (*take_entry)(const struct entry *entry);
static double spent[RATIONS];

void output_begin(void (*take)(const struct entry *entry))
{
    take_entry = take;
}

bool output_has_room(enum ration ration)
{
    return spent[ration] < portions[ration] * (1 + log1p((double)watch.now / YOUTH));
}

void output(struct entry entry)
{
    entry.time = watch.now;
    take_entry(&entry);
}

void output_rationed(enum ration ration, struct entry entry)
{
    uint8_t encoded[MOST_ENTRY_BYTES];
    uint64_t clock = 0;
    spent[ration] += (double)entry_encode(&entry, &clock, encoded) + 2;
    output(entry);
}
