#include "tools/cli/usage/suggestion.h"

#include "base/sys.h"

#include <ctype.h>
#include <string.h>

enum { LONGEST_WORD = 31 };

/* Dashes, underscores and case make no difference. Empty if the word is too long to be a name. */
static void simplify(char simple[LONGEST_WORD + 1], const char *word, size_t length)
{
    for (size_t i = 0; i < length && length <= LONGEST_WORD; i++)
        if (word[i] != '-' && word[i] != '_')
            *simple++ = (char)tolower((unsigned char)word[i]);
    *simple = '\0';
}

/* Letters to add, drop, change or swap with a neighbour. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t cost[LONGEST_WORD + 1][LONGEST_WORD + 1] = {{0}};
    size_t rows = strlen(a), columns = strlen(b);
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            cost[i][j] = min_u64(min_u64(cost[i - 1][j], cost[i][j - 1]) + 1,
                                 cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = min_u64(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[rows][columns];
}

void suggestion_consider(struct suggestion *suggestion, const char *name)
{
    char typed[LONGEST_WORD + 1], known[LONGEST_WORD + 1];
    simplify(typed, suggestion->typed, suggestion->length);
    simplify(known, name, strlen(name));
    size_t shared = min_u64(strlen(typed), strlen(known));
    size_t distance = edit_distance(typed, known);
    bool one_starts_the_other = shared >= 3 && strncmp(typed, known, shared) == 0;
    bool close = one_starts_the_other || (shared > 1 && distance <= (strlen(known) + 1) / 3);
    if (close && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = name;
        suggestion->distance = distance;
    }
}
