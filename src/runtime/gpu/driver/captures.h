/* CUDA graph captures, during which much that is otherwise harmless is forbidden. */
#pragma once

#include "runtime/gpu/driver/driver.h"

/* Bracket a capture, from before the driver is asked to begin it. Safe from any thread. */
void captures_add(void);
void captures_remove(void);

/* In any thread of this process. */
bool captures_under_way(void);

/* A graph keeps addresses, so after the first capture tensors can no longer be moved. */
bool captures_have_been_made(void);

/* Whether work put into the stream would be recorded, or would break another stream's capture. */
bool captures_include(CUstream stream);

/* False during a capture. Otherwise none begins until captures_allow. */
bool captures_hold_off(void);
void captures_allow(void);

void captures_after_fork_in_child(void);
