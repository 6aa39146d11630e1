/* What a block is for, from where it was made and how long it has lived. */
#pragma once

#include "tools/recorder/state.h"

void kinds_note_weight(uint64_t bytes);

enum holding_kind kind_of_live(const struct block *block);

/* For a block that is being freed: whether it was a temporary, supposing that the job goes on. */
bool kind_ends_as_temporary(const struct block *block);
