/*
 * A self-test is a real job: this program again, under `overspill run`. It therefore meets the
 * same launcher, library and limits as the user's job will.
 */
#pragma once

#include "tools/doctor/child.h"

#include <stdint.h>

/* Private: makes `overspill doctor` the job of the self-test that it names. */
#define SELF_TEST_VARIABLE "_OVERSPILL_TRIAL"

/* `options` for `run` and `variables` as for child_run. False, and why, if the job did not pass. */
bool self_test_run(struct child *child, const char *name, const char *const *options,
                   const char *const *variables, struct text *problem);

/* In the job: calls `work`, which returns only if all is well, and gives the exit status. */
int self_test_perform(void (*work)(void));

__attribute__((format(printf, 1, 2))) _Noreturn void self_test_fail(const char *format, ...);

/* Data that neither packs nor repeats. */
static inline uint64_t self_test_word(uint64_t index)
{
    uint64_t word = (index + 1) * 0x9e3779b97f4a7c15;
    return word ^ word >> 29;
}
