#include "tools/launcher/environment.h"

#include "job/job.h"
#include "setup/location.h"
#include "setup/text/say.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The folder of our own files, in a form that can stand in a list of paths. */
static void name_support_folder(char folder[PATH_MAX])
{
    static struct descriptor kept;
    (void)snprintf(folder, PATH_MAX, "%s", support_folder());
    /* LD_PRELOAD has no way to quote these. */
    if (strpbrk(folder, " :$") && descriptor_adopt(&kept, open(folder, O_PATH | O_CLOEXEC)) == 0)
        (void)snprintf(folder, PATH_MAX, "/proc/%d/fd/%d", getpid(), (int)kept.number);
}

static void prepend(const char *variable, const char *item)
{
    const char *rest = getenv(variable);
    char *list = NULL;
    if (asprintf(&list, "%s%s%s", item, rest && *rest ? ":" : "", rest ? rest : "") < 0 ||
        setenv(variable, list, 1) != 0)
        fail("cannot set %s: %s", variable, strerror(errno));
    free(list);
}

void environment_prepare(const char *job_address)
{
    char folder[PATH_MAX];
    char library[PATH_MAX + 32];
    name_support_folder(folder);
    (void)snprintf(library, sizeof library, "%s/liboverspill.so", folder);
    if (access(library, R_OK) != 0)
        fail("the installation is incomplete: '%s': %s", library, strerror(errno));
    /* First, so that an allocator that the job preloads gets the small blocks from us. */
    prepend("LD_PRELOAD", library);
    (void)snprintf(library, sizeof library, "%s/python/boot", folder);
    prepend("PYTHONPATH", library);
    setenv(JOB_VARIABLE, job_address, 1);
    unsetenv("OVERSPILL_RECORD"); /* a run inside the job must not take the same file */
}
