#include "setup/machine/files.h"

#include "base/sys.h"

#include <dirent.h>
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

const char *process_file_text(int pid, const char *name)
{
    char folder[32];
    (void)snprintf(folder, sizeof folder, "/proc/%d", pid);
    return kernel_file_text(folder, name);
}

bool process_file_each_line(int pid, const char *name, line_visitor *visit, void *context)
{
    char path[64];
    struct descriptor file = {0};
    (void)snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    if (procfs_open(&file, path) != 0)
        return false;
    procfs_each_line(&file, visit, context);
    descriptor_close(&file);
    return true;
}

void process_each_thread(int pid, void (*visit)(int tid, void *context), void *context)
{
    char path[48];
    (void)snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *folder = opendir(path);
    for (struct dirent *entry; folder && (entry = readdir(folder));)
        if (entry->d_name[0] != '.')
            visit((int)procfs_number(entry->d_name), context);
    if (folder)
        closedir(folder);
}
