#pragma once

#include "engine/codec.h"

/* Built with -mavx2, so only for codec.c to call once it has checked the processor. */
const struct codec *codec_avx2_unchecked(void);
