/*
 * A product is computed in square tiles of its result. Each tile reads its rows of the left factor
 * and its columns of the right one, and the card does not cache host memory. So a factor there is
 * read again for each tile along the other's side. A convolution is the product of its input's
 * patches and its filters.
 */
#include "simulator/pytorch/products.h"

#include "base/sys.h"

#include <string.h>

enum { TILE = 128, ABSENT = -1 };

/* The positions of the factors in the schema. */
static const struct product {
    const char *name;
    int left, right;
    bool convolves;
    int gradient; /* of the result, in a backward operator: two products in one */
} products[] = {
    {"aten::mm", 0, 1, false, ABSENT},
    {"aten::bmm", 0, 1, false, ABSENT},
    {"aten::addmm", 1, 2, false, ABSENT},
    {"aten::addmm_", 1, 2, false, ABSENT},
    {"aten::baddbmm", 1, 2, false, ABSENT},
    {"aten::_addmm_activation", 1, 2, false, ABSENT},
    {"aten::convolution", 0, 1, true, ABSENT},
    {"aten::_convolution", 0, 1, true, ABSENT},
    {"aten::convolution_backward", 1, 2, true, 0},
};

static const struct operand *argument(const struct operator_call *call, int position)
{
    for (size_t i = 0; i < call->count; i++)
        if (call->operands[i].argument == position)
            return &call->operands[i];
    return NULL;
}

static uint64_t elements(const struct operand *operand)
{
    uint64_t count = 1;
    for (size_t i = 0; i < operand->dimensions; i++)
        count *= (uint64_t)operand->sizes[i];
    return count;
}

static uint64_t tiles(uint64_t length)
{
    return round_up(length, TILE) / TILE;
}

double products_describe(const struct operator_call *call, struct sim_operand *operands)
{
    const struct product *product = products;
    while (product < products + COUNT_OF(products) && strcmp(product->name, call->name) != 0)
        product++;
    if (product == products + COUNT_OF(products))
        return 0;
    const struct operand *left = argument(call, product->left);
    const struct operand *right = argument(call, product->right);
    const struct operand *result = argument(call, product->gradient);
    if (!left || !right || (product->convolves && !result))
        return 0;

    /* Each row of the result meets each element of the right factor once. */
    uint64_t columns =
        (uint64_t)(product->convolves ? result->sizes[1] : right->sizes[right->dimensions - 1]);
    uint64_t rows = product->convolves ? elements(result) / columns
                                       : (uint64_t)left->sizes[left->dimensions - 2];
    uint64_t passes = product->gradient == ABSENT ? 1 : 2;
    operands[left - call->operands].reads = tiles(columns);
    operands[right - call->operands].reads = tiles(rows);
    if (passes == 2)
        operands[result - call->operands].reads = 2 * tiles((uint64_t)left->sizes[1]);
    return 2.0 * (double)(passes * rows) * (double)elements(right);
}
