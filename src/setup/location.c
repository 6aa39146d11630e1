#include "setup/location.h"

#include "setup/text/say.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *own_program(void)
{
    static char path[PATH_MAX];
    if (!realpath("/proc/self/exe", path))
        fail("cannot find where Overspill is installed: %s", strerror(errno));
    return path;
}

const char *support_folder(void)
{
    static char folder[PATH_MAX];
    char relative[2 * PATH_MAX];
    const char *program = own_program();
    (void)snprintf(relative, sizeof relative, "%.*s/../" SUPPORT_DIR,
                   (int)(strrchr(program, '/') - program), program);
    if (!realpath(relative, folder))
        fail("the installation is incomplete: '%s': %s", relative, strerror(errno));
    return folder;
}
