#include "setup/machine/files.h"

#include "base/sys.h"

#include <limits.h>

FILE *kernel_file_open(const char *folder, const char *name)
{
    char path[4 * PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%s", folder, name);
    return fopen(path, "re");
}

const char *kernel_file_text(const char *folder, const char *name)
{
    static char text[16 * KIB];
    FILE *file = kernel_file_open(folder, name);
    text[file ? fread(text, 1, sizeof text - 1, file) : 0] = '\0';
    if (file)
        (void)fclose(file);
    return text;
}
