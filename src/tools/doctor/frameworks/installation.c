#include "tools/doctor/frameworks/installation.h"

#include "base/sys.h"

#include <dlfcn.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* What the probe's computation gives when it is right. */
#define RIGHT_SUM "8.0"

static bool fact_is(const struct child *probe, const char *name, const char *value)
{
    const char *fact = child_fact(probe, name);
    return fact && strcmp(fact, value) == 0;
}

const struct library *installation_library(const struct installation *it, const char *stem)
{
    size_t length = strlen(stem);
    for (const struct library *each = it->libraries; each < it->libraries + it->library_count;
         each++)
        if (strncmp(each->soname, stem, length) == 0 && each->soname[length] == '.')
            return each;
    return NULL;
}

/* A library that is in the process already wins over any search, however it got there. */
static bool find_loaded(const struct child *probe, const char *soname, struct binary *found)
{
    for (const char *path = NULL; (path = child_next_fact(probe, "loaded", path));)
        if (binary_read(path, found) && strcmp(found->soname, soname) == 0)
            return true;
    return false;
}

static void add_library(struct installation *it, const struct binary *requester, const char *soname)
{
    for (size_t i = 0; i < it->library_count; i++)
        if (strcmp(it->libraries[i].soname, soname) == 0)
            return;
    if (it->library_count == MAX_LIBRARIES)
        return;
    struct binary found;
    struct library *library = &it->libraries[it->library_count++];
    (void)snprintf(library->soname, sizeof library->soname, "%s", soname);
    if (find_loaded(it->probe, soname, &found) ||
        loader_find(&it->loader, requester, soname, &found)) {
        memcpy(library->path, found.path, sizeof library->path);
        memcpy(library->true_soname, found.soname, sizeof library->true_soname);
    }
}

/* "sm_80 sm_90a compute_90" */
static void parse_architectures(const char *text, struct architectures *list)
{
    while (text && (text = strchr(text, '_'))) {
        char *end = NULL;
        bool is_ptx = text[-1] == 'e';
        long capability = strtol(++text, &end, 10);
        if (capability > 0 && capability < 1000)
            architectures_add(list,
                              (struct architecture){(int)capability, *end == 'a' ? CODE_ONE_CARD
                                                                     : is_ptx    ? CODE_PTX
                                                                                 : CODE_MACHINE});
    }
}

/* Leaves the first of them in `first`. */
static void read_binaries(struct installation *it, struct binary *first)
{
    const struct framework *framework = it->framework;
    bool wants_kernels = it->architectures.count == 0 && !framework->compiles_kernels;
    struct text site = {0};
    for (const char *c = it->loader.site; c && *c; c++)
        text_add(&site, strchr("*?[\\", *c) ? "\\%c" : "%c", *c);
    glob_t files = {0};
    for (size_t i = 0; i < COUNT_OF(framework->binaries) && framework->binaries[i]; i++) {
        struct text pattern = site;
        text_add(&pattern, "/%s", framework->binaries[i]);
        glob(pattern.chars, i ? GLOB_APPEND : 0, NULL, &files);
    }
    for (size_t i = 0; i < files.gl_pathc; i++) {
        struct binary binary;
        if (!binary_read(files.gl_pathv[i], &binary))
            continue;
        if (!*first->path)
            *first = binary;
        for (size_t k = 0; k < binary.needed_count; k++)
            if (is_cuda_library(binary.needed[k]))
                add_library(it, &binary, binary.needed[k]);
        if (wants_kernels)
            binary_architectures(binary.path, &it->architectures);
    }
    globfree(&files);
}

/* What the framework states, or else what the name of the library that it links gives away. */
static struct built_for built_for(const struct installation *it, const char *fact, const char *stem,
                                  struct version (*parse)(const char *))
{
    const struct library *library = installation_library(it, stem);
    const char *ending = library ? strstr(library->soname, ".so.") : NULL;
    const char *text = child_fact(it->probe, fact);
    bool stated = parse(text).major != 0;
    if (!stated && !ending)
        return (struct built_for){0};
    text = stated ? text : ending + strlen(".so.");
    struct built_for result = {.version = parse(text)};
    /* Every CUDA 11 has a libcudart.so.11.0. */
    result.minor_known = version_states_minor(text) && (stated || result.version.major != 11);
    (void)snprintf(result.name, sizeof result.name, result.minor_known ? "%d.%d" : "%d",
                   VERSION_PARTS(result.version));
    return result;
}

static void add_opened_libraries(struct installation *it, const struct binary *opener)
{
    /* Early releases link what later ones open. */
    if (installation_library(it, "libcublas"))
        return;
    /* Before 11.2 the names changed with each release, and builds were for one of them. */
    struct version cuda = it->cuda.version;
    if (!it->cuda.minor_known && cuda.major <= 11)
        cuda = cuda.major == 11 ? (struct version){11, 2} : (struct version){0};
    for (enum cuda_library library = 0; library < CUDA_LIBRARY_COUNT; library++) {
        char soname[SONAME_BYTES];
        if ((it->framework->opens >> library & 1) &&
            cuda_soname(library, library == CUDNN ? it->cudnn.version : cuda, soname))
            add_library(it, opener, soname);
    }
}

struct cudnn_question {
    const char *path;
    size_t version, cuda;
};

static void ask_cudnn(void *data)
{
    struct cudnn_question *question = data;
    void *library = dlopen(question->path, RTLD_LAZY);
    size_t (*get)(void) = library ? (size_t(*)(void))dlsym(library, "cudnnGetVersion") : NULL;
    question->version = get ? get() : 0;
    get = library ? (size_t(*)(void))dlsym(library, "cudnnGetCudartVersion") : NULL;
    question->cuda = get ? get() : 0;
}

static void identify_cudnn(struct installation *it)
{
    const struct library *cudnn = installation_library(it, "libcudnn");
    if (!cudnn || !*cudnn->path)
        return;
    struct child child;
    struct cudnn_question question = {.path = cudnn->path};
    child_call(&child, ask_cudnn, &question, sizeof question);
    it->found_cudnn = version_of_cudnn((int)question.version);
    it->cuda_of_found_cudnn = version_of_cuda((int)question.cuda);
}

void installation_examine(struct installation *it, const struct framework *framework,
                          const struct child *probe)
{
    const char *version = child_fact(probe, "version");
    const char *program = child_fact(probe, "executable");
    memset(it, 0, sizeof *it);
    it->framework = framework;
    it->probe = probe;
    it->imported = child_fact(probe, "imported") != NULL;
    it->computed = fact_is(probe, "sum", RIGHT_SUM);
    text_add(&it->name, "%s%s%.40s", framework->title, version ? " " : "", version ? version : "");
    binary_read(program ? program : "", &it->program);
    it->loader =
        (struct loader){&it->program, child_fact(probe, "library_path"), child_fact(probe, "site")};
    it->platform = fact_is(probe, "platform", "cpu")    ? PLATFORM_CPU
                   : fact_is(probe, "platform", "rocm") ? PLATFORM_ROCM
                   : fact_is(probe, "platform", "cuda") ? PLATFORM_CUDA
                                                        : PLATFORM_UNKNOWN;
    if (it->platform == PLATFORM_CPU || it->platform == PLATFORM_ROCM)
        return;

    struct binary opener = {0};
    parse_architectures(child_fact(probe, "architectures"), &it->architectures);
    read_binaries(it, &opener);
    it->cuda = built_for(it, "cuda", "libcudart", version_parse);
    it->cudnn = built_for(it, "cudnn", "libcudnn", version_parse_cudnn);
    if (it->cuda.version.major)
        it->platform = PLATFORM_CUDA;
    add_opened_libraries(it, &opener);
    identify_cudnn(it);
}
