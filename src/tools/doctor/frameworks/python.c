#include "tools/doctor/frameworks/python.h"

#include "base/sys.h"
#include "setup/location.h"
#include "setup/text/say.h"
#include "tools/doctor/checks.h"
#include "tools/doctor/frameworks/framework.h"
#include "tools/doctor/gpu/cards.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* A first import from a network file system is slow. */
enum { IMPORT_PATIENCE_SECONDS = 120, MAX_WORDS = 32 };

static const char *probe_script(void)
{
    static struct text path;
    if (!*path.chars)
        text_add(&path, "%s/python/probe/framework.py", support_folder());
    if (access(path.chars, R_OK) != 0)
        fail("the installation is incomplete: '%s': %s", path.chars, strerror(errno));
    return path.chars;
}

static void list_frameworks(struct child *listing, const char *python)
{
    const char *command[MAX_WORDS] = {python, probe_script(), "find"};
    for (size_t i = 0; i < framework_count; i++)
        command[3 + i] = frameworks[i].module;
    child_run(listing, command, (const char *[]){NULL}, USUAL_PATIENCE_SECONDS);
}

static bool works(const struct child *listing)
{
    return child_succeeded(listing) && child_fact(listing, "python");
}

void python_find(struct python *python, const char *given)
{
    static const char *const usual[] = {"python", "python3"};
    python->command = given;
    if (given) {
        list_frameworks(&python->listing, given);
        if (python->listing.end == CHILD_NOT_STARTED)
            fail("cannot run --python '%s': %s", given, strerror(python->listing.code));
        return;
    }
    for (size_t i = 0; i < COUNT_OF(usual) && !(python->command && works(&python->listing)); i++) {
        struct child listing;
        list_frameworks(&listing, usual[i]);
        if (listing.end != CHILD_NOT_STARTED)
            *python = (struct python){usual[i], listing};
    }
}

static bool is_installed(const struct python *python, const struct framework *framework)
{
    for (const char *name = NULL; (name = child_next_fact(&python->listing, "installed", name));)
        if (strcmp(name, framework->module) == 0)
            return true;
    return false;
}

/* Each in a process of its own, where it cannot be helped or harmed by another's libraries. */
static void check_framework(const struct python *python, const struct framework *framework,
                            const struct gpus *gpus)
{
    struct child probe;
    struct text selection = gpu_selection(gpus);
    const char *command[] = {python->command, probe_script(), gpus->count ? "compute" : "import",
                             framework->module, NULL};
    const char *variables[] = {"TF_FORCE_GPU_ALLOW_GROWTH=true",
                               "XLA_PYTHON_CLIENT_PREALLOCATE=false",
                               gpus->count ? selection.chars : NULL, NULL};
    child_run(&probe, command, variables, IMPORT_PATIENCE_SECONDS);
    judge_framework(framework, &probe, gpus);
}

void check_python(const struct python *python, const struct gpus *gpus)
{
    const struct child *listing = &python->listing;
    if (!python->command) {
        check_result(VERDICT_WARNING, "python",
                     "there is none on PATH, so no framework was checked");
        check_fix("if your job uses Python, name it with --python");
        return;
    }
    if (!works(listing)) {
        check_result(VERDICT_FAILURE, "python", "'%s' does not work as a Python: it %s",
                     python->command, child_ending(listing).chars);
        check_fix("name the job's interpreter with --python; check PYTHONHOME and PYTHONPATH");
        return;
    }
    struct text known = {0};
    for (size_t i = 0; i < framework_count; i++)
        text_add_item(&known, "%s", frameworks[i].title);
    bool bare = !child_fact(listing, "installed");
    const char *path = child_fact(listing, "path");
    check_result(bare ? VERDICT_WARNING : VERDICT_OK, "python", "%s, at %s%s%s",
                 child_fact(listing, "python"), path ? path : python->command,
                 bare ? ", has none of " : "", bare ? known.chars : "");
    if (bare)
        check_fix("activate the job's environment, or name its interpreter with --python");
    for (size_t i = 0; i < framework_count; i++)
        if (is_installed(python, &frameworks[i]))
            check_framework(python, &frameworks[i], gpus);
}
