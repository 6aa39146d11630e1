#include "tools/doctor/frameworks/libraries.h"

#include <string.h>

#define MACHINE_HAS "; this machine has"

static bool is_cudnn(const struct library *library)
{
    return strncmp(library->soname, "libcudnn", strlen("libcudnn")) == 0;
}

bool missing_library_explains(const struct installation *it, const char *error)
{
    for (size_t i = 0; i < it->library_count; i++)
        if (!*it->libraries[i].path && strstr(error, it->libraries[i].soname))
            return true;
    return false;
}

struct shortfall {
    struct text missing;
    struct text folders; /* where those that are merely off the path are, with colons */
    bool lacks_cuda, lacks_cudnn;
};

static void add_folder(struct text *folders, const char *path)
{
    struct text item = folder_of(path);
    text_add(&item, ":");
    if (!strstr(folders->chars, item.chars))
        text_add(folders, "%s", item.chars);
}

static struct shortfall find_shortfall(const struct installation *it)
{
    struct shortfall found = {0};
    for (size_t i = 0; i < it->library_count; i++) {
        const struct library *library = &it->libraries[i];
        struct binary elsewhere;
        if (*library->path)
            continue;
        text_add_item(&found.missing, "%s", library->soname);
        if (loader_find_elsewhere(&it->loader, library->soname, &elsewhere))
            add_folder(&found.folders, elsewhere.path);
        else if (is_cudnn(library))
            found.lacks_cudnn = true;
        else
            found.lacks_cuda = true;
    }
    return found;
}

static void add_versions(struct text *line, const struct installation *it, const char *title,
                         const char *stem)
{
    struct text versions = loader_list_versions(&it->loader, stem);
    text_add(line, "%s %s%s%s%s", strstr(line->chars, MACHINE_HAS) ? ", and" : MACHINE_HAS,
             *versions.chars ? "" : "no ", title, *versions.chars ? " " : "", versions.chars);
}

static void judge_missing(const struct installation *it, enum verdict gravity)
{
    struct shortfall shortfall = find_shortfall(it);
    if (!*shortfall.missing.chars)
        return;
    struct text line = {0};
    struct text wanted = {0};
    text_add(&line, "%s", it->name.chars);
    if (it->cuda.version.major)
        text_add(&line, " is built for CUDA %s and", it->cuda.name);
    text_add(&line, " cannot find %s", shortfall.missing.chars);
    if (shortfall.lacks_cuda) {
        add_versions(&line, it, "CUDA", "libcudart");
        /* From 11 on, any release of the same major version will do. */
        if (it->cuda.version.major >= 11)
            text_add(&wanted, "CUDA %d", it->cuda.version.major);
        else if (it->cuda.version.major)
            text_add(&wanted, "CUDA %s", it->cuda.name);
        else
            text_add(&wanted, "the CUDA that has them");
    }
    if (shortfall.lacks_cudnn) {
        add_versions(&line, it, "cuDNN", "libcudnn");
        text_add(&wanted, "%scuDNN %d", shortfall.lacks_cuda ? " and " : "",
                 it->cudnn.version.major);
    }
    check_result(gravity, it->framework->check, "%s", line.chars);
    if (*wanted.chars)
        check_fix("install %s (versions can stand side by side) and add the libraries' folder to "
                  "LD_LIBRARY_PATH, or use a build for what you have: %s",
                  wanted.chars, it->framework->how_to_install);
    else
        check_fix("export LD_LIBRARY_PATH=%s$LD_LIBRARY_PATH", shortfall.folders.chars);
}

/* The usual wrong cure for a missing library is a link to another version of it. */
static void judge_renamed(const struct installation *it)
{
    for (size_t i = 0; i < it->library_count; i++) {
        const struct library *library = &it->libraries[i];
        if (!*library->true_soname || strcmp(library->true_soname, library->soname) == 0)
            continue;
        check_result(VERDICT_WARNING, it->framework->check, "%s needs %s, but %s is really %s",
                     it->name.chars, library->soname, library->path, library->true_soname);
        check_fix("remove that link or copy, and install the version that is needed");
        return;
    }
}

static void advise_on_cudnn(const struct installation *it, const struct library *cudnn)
{
    struct text fix = {0};
    if (loader_is_on_library_path(&it->loader, cudnn->path))
        text_add(&fix, "take %s off LD_LIBRARY_PATH, or ", folder_of(cudnn->path).chars);
    text_add(&fix, "install cuDNN %s or a later %d.x", it->cudnn.name, it->cudnn.version.major);
    if (it->cuda.version.major)
        text_add(&fix, ", for CUDA %d", it->cuda.version.major);
    check_fix("%s", fix.chars);
}

static void judge_cudnn(const struct installation *it, enum verdict gravity)
{
    const struct library *cudnn = installation_library(it, "libcudnn");
    struct version found = it->found_cudnn;
    struct version its_cuda = it->cuda_of_found_cudnn;
    if (!cudnn || !found.major || !it->cudnn.version.major)
        return;
    if (found.major != it->cudnn.version.major || found.minor < it->cudnn.version.minor) {
        check_result(gravity, it->framework->check,
                     "%s is built for cuDNN %s but gets %d.%d, from %s", it->name.chars,
                     it->cudnn.name, VERSION_PARTS(found), cudnn->path);
        advise_on_cudnn(it, cudnn);
    } else if (its_cuda.major && it->cuda.version.major &&
               its_cuda.major != it->cuda.version.major) {
        check_result(VERDICT_WARNING, it->framework->check,
                     "%s is built for CUDA %s but gets a cuDNN for CUDA %d.%d, from %s",
                     it->name.chars, it->cuda.name, VERSION_PARTS(its_cuda), cudnn->path);
        advise_on_cudnn(it, cudnn);
    }
}

void judge_libraries(const struct installation *it, enum verdict gravity)
{
    judge_missing(it, gravity);
    judge_renamed(it);
    judge_cudnn(it, gravity);
}
