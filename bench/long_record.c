/* long-record FILE COUNT: writes a record of that many entries, in the mix that training gives. */
#include "base/sys.h"
#include "setup/text/say.h"
#include "tools/record/writer.h"

#include <stdlib.h>

enum { ORIGINS = 4000, ALLOCATIONS_A_STEP = 90, STEPS_A_PEAK = 1000 };

static struct writer writer;
static uint64_t count;

static void add(struct entry entry)
{
    entry.time = 1000 * count++;
    writer_add(&writer, &entry);
}

static void add_peak(uint64_t step)
{
    for (uint64_t origin = 1; origin <= MAX_HOLDINGS; origin++)
        add((struct entry){ENTRY_HOLDING, .holding = {origin, HOLDING_ACTIVATIONS, MIB, 1}});
    add((struct entry){ENTRY_PEAK, .peak = {PLACE_RAM, 3 * GIB, 1000 * count, step, PHASE_BACKWARD,
                                            0, MAX_HOLDINGS, 0}});
}

static void add_step(uint64_t step)
{
    uint64_t start = 1000 * count;
    for (uint64_t phase = PHASE_FORWARD; phase <= PHASE_OPTIMIZER; phase++) {
        add((struct entry){ENTRY_PHASE, .phase = {phase, step}});
        for (uint64_t i = 0; i < ALLOCATIONS_A_STEP / 3; i++)
            add((struct entry){ENTRY_ALLOCATION, .allocation = {1, PLACE_RAM, MIB + count,
                                                                1 + count % ORIGINS, step}});
        add((struct entry){ENTRY_SAMPLE,
                           .sample = {GIB, .disk = phase * GIB / 2, .written = step * GIB}});
        add((struct entry){ENTRY_USAGE, .usage = {1, .needed = phase * GIB, .held = GIB}});
    }
    add((struct entry){ENTRY_INTERVAL,
                       .interval = {PLACE_RAM, start, step + 1, 1, GIB, .tracked = 2 * GIB}});
}

int main(int argc, char **argv)
{
    const char *problem = argc == 3 ? writer_open(&writer, argv[1]) : "expected FILE COUNT";
    if (problem)
        fail("%s", problem);
    add((struct entry){ENTRY_START, .start = {.ram = GIB}});
    for (uint64_t origin = 1; origin <= ORIGINS; origin++)
        add((struct entry){ENTRY_ORIGIN, .origin = {origin, PHASE_FORWARD, .line = origin},
                           .texts = {"body.layer", "Conv2d", "train.py", "forward"}});
    for (uint64_t step = 0; count < strtoull(argv[2], NULL, 10); step++) {
        add_step(step);
        if (step % STEPS_A_PEAK == 0)
            add_peak(step);
    }
    writer_flush(&writer);
    return writer.error != 0;
}
