#include "tools/doctor/frameworks/loader.h"

#include "arch/arch.h"
#include "base/sys.h"

#include <dirent.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define LOADER_CACHE "/etc/ld.so.cache"

/* Shown candidates one by one, until `take` says that it has what it wants. */
struct search {
    const char *name; /* a file's name, or with `is_prefix` its start */
    bool is_prefix;
    bool (*take)(struct search *search, const char *path);
    struct binary *found;
    struct text versions;
};

struct text folder_of(const char *path)
{
    struct text folder = {0};
    const char *slash = strrchr(path, '/');
    text_add(&folder, "%.*s", slash ? (int)(slash - path) : 0, path);
    return folder;
}

static bool offer(struct search *search, const char *path)
{
    size_t length = strlen(search->name) + !search->is_prefix;
    return strncmp(basename(path), search->name, length) == 0 && search->take(search, path);
}

static bool in_folder(struct search *search, const char *folder)
{
    char path[PATH_MAX];
    if (!search->is_prefix) {
        (void)snprintf(path, sizeof path, "%s/%s", folder, search->name);
        return offer(search, path);
    }
    DIR *listing = opendir(folder);
    if (!listing)
        return false;
    bool done = false;
    for (struct dirent *entry; !done && (entry = readdir(listing));) {
        (void)snprintf(path, sizeof path, "%s/%s", folder, entry->d_name);
        done = offer(search, path);
    }
    closedir(listing);
    return done;
}

/* `owner` is the file that $ORIGIN refers to. */
static bool in_list(struct search *search, const char *list, const char *owner)
{
    for (const char *item = list; item && *list; item = strchr(item, ':'), item += item != NULL) {
        struct text folder = {0};
        size_t origin = strncmp(item, "$ORIGIN", strlen("$ORIGIN")) == 0       ? strlen("$ORIGIN")
                        : strncmp(item, "${ORIGIN}", strlen("${ORIGIN}")) == 0 ? strlen("${ORIGIN}")
                                                                               : 0;
        if (origin)
            folder = folder_of(owner);
        text_add(&folder, "%.*s", (int)strcspn(item + origin, ":"), item + origin);
        if (in_folder(search, *folder.chars ? folder.chars : "."))
            return true;
    }
    return false;
}

/* Both of the cache's formats end in a table of strings, which has every library's full path. */
static bool in_cache(struct search *search)
{
    FILE *cache = fopen(LOADER_CACHE, "re");
    if (!cache)
        return false;
    bool done = false;
    char *string = NULL;
    for (size_t capacity = 0; !done && getdelim(&string, &capacity, '\0', cache) > 0;)
        done = *string == '/' && offer(search, string);
    free(string);
    (void)fclose(cache);
    return done;
}

static bool in_loader_order(struct search *search, const struct loader *loader,
                            const struct binary *requester)
{
    const struct binary *program = loader->program;
    if (!requester->is_runpath &&
        (in_list(search, requester->search_path, requester->path) ||
         (!program->is_runpath && in_list(search, program->search_path, program->path))))
        return true;
    return in_list(search, loader->library_path, program->path) ||
           (requester->is_runpath && in_list(search, requester->search_path, requester->path)) ||
           in_cache(search) || in_list(search, ARCH_LIBRARY_FOLDERS, "");
}

static bool in_usual_places(struct search *search, const struct loader *loader)
{
    const struct {
        const char *top, *pattern;
    } places[] = {
        {getenv("CUDA_HOME"), "lib*"},   {getenv("CUDA_PATH"), "lib*"},
        {getenv("CONDA_PREFIX"), "lib"}, {loader->site, "nvidia/*/lib"},
        {"/usr/local", "cuda*/lib*"},    {"/opt", "cuda*/lib*"},
    };
    bool done = false;
    for (size_t i = 0; !done && i < COUNT_OF(places); i++) {
        struct text pattern = {0};
        glob_t folders = {0};
        if (!places[i].top)
            continue;
        text_add(&pattern, "%s/%s", places[i].top, places[i].pattern);
        if (glob(pattern.chars, GLOB_ONLYDIR, NULL, &folders) == 0)
            for (size_t k = 0; !done && k < folders.gl_pathc; k++)
                done = in_folder(search, folders.gl_pathv[k]);
        globfree(&folders);
    }
    return done;
}

static bool take_library(struct search *search, const char *path)
{
    char folder[PATH_MAX];
    struct text tidy = {0};
    if (!realpath(folder_of(path).chars, folder))
        return false;
    text_add(&tidy, "%s/%s", folder, basename(path));
    return binary_read(tidy.chars, search->found);
}

bool loader_find(const struct loader *loader, const struct binary *requester, const char *soname,
                 struct binary *found)
{
    struct search search = {.name = soname, .take = take_library, .found = found};
    return in_loader_order(&search, loader, requester);
}

bool loader_find_elsewhere(const struct loader *loader, const char *soname, struct binary *found)
{
    struct search search = {.name = soname, .take = take_library, .found = found};
    return in_usual_places(&search, loader);
}

/* By soname, as one library has several file names. */
static bool note_version(struct search *search, const char *path)
{
    size_t stem = strlen(search->name);
    if (!take_library(search, path) || strncmp(search->found->soname, search->name, stem) != 0)
        return false;
    struct text item = {0};
    struct text earlier = {0};
    text_add(&item, ", %s in ", search->found->soname + stem);
    text_add(&earlier, ", %s", search->versions.chars);
    if (!strstr(earlier.chars, item.chars))
        text_add_item(&search->versions, "%s in %s", search->found->soname + stem,
                      folder_of(search->found->path).chars);
    return false;
}

struct text loader_list_versions(const struct loader *loader, const char *stem)
{
    struct binary candidate;
    struct text prefix = {0};
    text_add(&prefix, "%s.so.", stem);
    struct search search = {
        .name = prefix.chars, .is_prefix = true, .take = note_version, .found = &candidate};
    in_loader_order(&search, loader, loader->program);
    in_usual_places(&search, loader);
    return search.versions;
}

static bool take_same_file(struct search *search, const char *path)
{
    struct stat ours;
    struct stat theirs;
    return stat(search->found->path, &ours) == 0 && stat(path, &theirs) == 0 &&
           ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
}

bool loader_is_on_library_path(const struct loader *loader, const char *path)
{
    struct binary library;
    struct search search = {.name = basename(path), .take = take_same_file, .found = &library};
    return binary_read(path, &library) &&
           in_list(&search, loader->library_path, loader->program->path);
}
