/*
 * Shared memory that fits neither /dev/shm nor the budget gets a file in the spill folder instead,
 * which the kernel can write out. That is decided once, while it is still empty. Its name in
 * /dev/shm becomes a link to the launcher's descriptor.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* For a shared anonymous mapping: a descriptor to map and then close, or -1 if it stays in RAM. */
int shared_memory_file_for(size_t bytes);

/* Whether `fd` is the empty file that a move has left behind, which nobody else can see. */
bool shared_memory_was_left_behind(int fd);
