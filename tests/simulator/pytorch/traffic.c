#include "simulator/pytorch/traffic.h"

#include "base/sys.h"
#include "simulator/pytorch/products.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_OPERATORS = 4096 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static size_t total_count;
static struct total {
    const char *name; /* the dispatcher's, which keeps it for good */
    uint64_t calls, bytes, host_bytes;
} totals[MAX_OPERATORS];

int traffic_catch_up(void *stream)
{
    return sim_catch_up(stream);
}

/* Each operand counts once, however often a real kernel would read it. */
static void count(const struct operator_call *call)
{
    pthread_mutex_lock(&lock);
    struct total *total = totals;
    while (total < totals + total_count && strcmp(total->name, call->name) != 0)
        total++;
    if (total == totals + total_count) {
        CHECK(++total_count <= MAX_OPERATORS);
        *total = (struct total){.name = call->name};
    }
    total->calls++;
    for (const struct operand *each = call->operands; each < call->operands + call->count; each++) {
        double in_host = (double)sim_host_bytes(call->device, each->address, each->span);
        total->bytes += each->bytes;
        total->host_bytes += (uint64_t)(in_host / (double)each->span * (double)each->bytes);
    }
    pthread_mutex_unlock(&lock);
}

int traffic_enter(const struct operator_call *call)
{
    struct sim_operand *operands = calloc(call->count + 1, sizeof *operands);
    CHECK(operands);
    for (size_t i = 0; i < call->count; i++) {
        const struct operand *operand = &call->operands[i];
        operands[i] = (struct sim_operand){operand->address, operand->span, operand->bytes,
                                           .reads = operand->argument >= 0, operand->is_written};
    }
    struct sim_kernel kernel = {operands, call->count, products_describe(call, operands),
                                call->count && call->operands[0].is_half_precision};
    count(call);
    CUresult result = sim_launch(call->stream, &kernel);
    free(operands);
    return result;
}

void *traffic_open_window(int device, uint64_t address, uint64_t bytes, void **window)
{
    struct sim_window *opened = *window = malloc(sizeof *opened);
    CHECK(opened);
    *opened = bytes ? sim_open_window(device, address, bytes) : (struct sim_window){0};
    return opened->bytes;
}

void traffic_close_window(void *window)
{
    sim_close_window(*(struct sim_window *)window);
    free(window);
}

const char *traffic_take(void)
{
    static char *text;
    size_t length = 0;
    pthread_mutex_lock(&lock);
    free(text);
    FILE *lines = open_memstream(&text, &length);
    CHECK(lines);
    for (const struct total *total = totals; total < totals + total_count; total++)
        (void)fprintf(lines, "%s %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", total->name, total->calls,
                      total->bytes, total->host_bytes);
    (void)fclose(lines);
    total_count = 0;
    pthread_mutex_unlock(&lock);
    return text;
}
