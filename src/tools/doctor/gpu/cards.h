/* The driver, the GPUs, and who holds their memory. */
#pragma once

#include "setup/text/text.h"
#include "tools/doctor/gpu/survey.h"

/* Fills in `gpus`, whose count is 0 unless CUDA works. */
void check_cards(struct gpus *gpus, bool has_nvidia_card);

/* Tests run on the emptiest GPU alone, where a context is least likely to hurt another's job. */
CUdevice gpu_for_tests(const struct gpus *gpus);

/* The setting of CUDA_VISIBLE_DEVICES, as "NAME=value", that leaves just that one. */
struct text gpu_selection(const struct gpus *gpus);
