/* Enters the operators that the CPU has computed in the simulator, and counts their bytes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A tensor that is not empty. */
struct operand {
    uint64_t address, span, bytes;
    const int64_t *sizes;
    size_t dimensions;
    int argument; /* its position in the schema, or -1 for a result that is new */
    bool is_written, is_half_precision;
};

struct operator_call {
    const char *name;
    int device;
    void *stream;
    const struct operand *operands;
    size_t count;
};

/* These return the driver's error. The first runs all that the stream has been told to wait for. */
int traffic_catch_up(void *stream);
int traffic_enter(const struct operator_call *call);

/* The simulator's windows, without its header, whose types clash with CUDA's. */
void *traffic_open_window(int device, uint64_t address, uint64_t bytes, void **window);
void traffic_close_window(void *window);

/* Lines of: operator, calls, bytes, bytes in host memory. Starts the count again. */
__attribute__((visibility("default"))) const char *traffic_take(void);

#ifdef __cplusplus
}
#endif
