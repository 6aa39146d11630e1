/* What matrix products and convolutions cost, beyond going over their operands once. */
#pragma once

#include "simulator/driver/simulator.h"
#include "simulator/pytorch/traffic.h"

/* Returns the call's arithmetic in FLOP, and raises `reads` for the factors. 0 for other operators.
 */
double products_describe(const struct operator_call *call, struct sim_operand *operands);
