#include "setup/text/paragraph.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

/* A size stays on one line with its unit. */
static int word_length(const char *text)
{
    size_t length = strcspn(text, " \n");
    const char *unit = text + length + 1;
    bool is_number = length && isdigit((unsigned char)text[length - 1]) && text[length] == ' ';
    if (is_number && *unit && strncmp(unit + 1, "iB", 2) == 0)
        length += 1 + strcspn(unit, " \n");
    return (int)length;
}

void paragraph_print(FILE *out, const char *text, int indent, int width)
{
    for (int column = indent; *text;) {
        int length = word_length(text);
        if (column > indent && column + 1 + length > width) {
            (void)fprintf(out, "\n%*s", indent, "");
            column = indent;
        }
        column += fprintf(out, "%s%.*s", column > indent ? " " : "", length, text);
        text += length;
        if (*text == '\n') {
            (void)fprintf(out, "\n\n%*s", indent, "");
            column = indent;
        }
        text += *text != '\0';
    }
    (void)fputc('\n', out);
}
