#include "tools/doctor/frameworks/framework.h"

#include "tools/doctor/frameworks/hardware.h"
#include "tools/doctor/frameworks/libraries.h"
#include "tools/doctor/gpu/cards.h"

#include <ctype.h>
#include <signal.h>
#include <string.h>

enum { MAX_QUOTED = 400 };

/* TensorFlow and CuPy wrap the real error in a page of advice. */
static const char *essence(const char *error)
{
    static const char marker[] = "ImportError: ";
    const char *inner = error;
    for (const char *next = error; (next = strstr(next + 1, marker));)
        inner = next;
    return inner;
}

/* Why the probe did not reach its end. */
static struct text mishap(const struct child *probe)
{
    const char *error = child_fact(probe, "error");
    if (!error || !*error)
        return child_ending(probe);
    struct text text = {0};
    error = essence(error);
    const char *paragraph_end = strstr(error, "\n\n");
    size_t length = paragraph_end ? (size_t)(paragraph_end - error) : strlen(error);
    while (length && isspace((unsigned char)error[length - 1]))
        length--;
    text_add(&text, "raised %.*s", length < MAX_QUOTED ? (int)length : MAX_QUOTED, error);
    return text;
}

static void report_import_failure(const struct installation *it)
{
    const struct child *probe = it->probe;
    const char *error = child_fact(probe, "error");
    if (error && missing_library_explains(it, error))
        return;
    check_result(VERDICT_FAILURE, it->framework->check, "importing %s %s", it->name.chars,
                 mishap(probe).chars);
    if (error && strstr(error, "libcuda.so"))
        check_fix("this build cannot start without NVIDIA's driver; install that, or a CPU build");
    else if (error && strstr(error, "cannot open shared object"))
        check_fix("install that library, or add its folder to LD_LIBRARY_PATH");
    else if (error && it->loader.library_path &&
             (strstr(error, "undefined symbol") || strstr(error, "' not found")))
        check_fix("a library of the wrong version gets loaded; try without LD_LIBRARY_PATH");
    else if (probe->end == CHILD_KILLED && probe->code == SIGILL)
        check_fix("it uses instructions, such as AVX, that this CPU or virtual machine lacks; "
                  "use another build");
    else if (probe->end == CHILD_KILLED && probe->code == SIGKILL)
        check_fix("it was killed from outside, probably for want of RAM; see the ram line");
    else
        check_fix("see where, with python -X faulthandler -c 'import %s'; a fresh environment "
                  "usually cures it",
                  it->framework->module);
}

static void report_failure_in_use(const struct installation *it, const struct gpus *gpus)
{
    const char *sum = child_fact(it->probe, "sum");
    const char *check = it->framework->check;
    /* TensorFlow and JAX log the cause, and then raise only that there is no GPU. */
    struct text logged = {0};
    if (child_fact(it->probe, "error"))
        logged = child_last_words(it->probe);
    if (sum)
        check_result(VERDICT_FAILURE, check, "%s gave a wrong result on GPU %d: %s", it->name.chars,
                     gpu_for_tests(gpus), sum);
    else
        check_result(VERDICT_FAILURE, check, "%s imports, but %s it %s%s%s", it->name.chars,
                     gpus->count ? "on the GPU" : "then", mishap(it->probe).chars,
                     *logged.chars ? "; it had logged: " : "", logged.chars);
    check_fix("mend any driver or gpu line first; else try a fresh environment, without "
              "LD_LIBRARY_PATH: %s",
              it->framework->how_to_install);
}

static void report_sound(const struct installation *it, const struct gpus *gpus)
{
    const struct library *runtime = installation_library(it, "libcudart");
    const struct library *cudnn = installation_library(it, "libcudnn");
    struct text line = it->name;
    if (it->cuda.version.major)
        text_add(&line, ", for CUDA %s", it->cuda.name);
    if (it->computed)
        text_add(&line, ", computes on GPU %d", gpu_for_tests(gpus));
    else
        text_add(&line, ", imports");
    if (!runtime && it->library_count)
        runtime = &it->libraries[0];
    if (runtime)
        text_add(&line, "; %s from %s", runtime->soname, folder_of(runtime->path).chars);
    if (cudnn && it->found_cudnn.major)
        text_add(&line, "; cuDNN %d.%d from %s", VERSION_PARTS(it->found_cudnn),
                 folder_of(cudnn->path).chars);
    check_result(VERDICT_OK, it->framework->check, "%s", line.chars);
}

static void report_without_cuda(const struct installation *it, const struct gpus *gpus)
{
    check_result(gpus->count ? VERDICT_WARNING : VERDICT_OK, it->framework->check, "%s %s",
                 it->name.chars,
                 it->platform == PLATFORM_CPU    ? "is built for the CPU only"
                 : it->platform == PLATFORM_ROCM ? "is built for ROCm, whose memory cannot overflow"
                                                 : "imports, and shows no sign of CUDA support");
    if (gpus->count)
        check_fix("to use the GPU, install a build for CUDA: %s", it->framework->how_to_install);
}

void judge_framework(const struct framework *framework, const struct child *probe,
                     const struct gpus *gpus)
{
    static struct installation it;
    installation_examine(&it, framework, probe);
    unsigned failures = checks_count(VERDICT_FAILURE);
    unsigned warnings = checks_count(VERDICT_WARNING);

    /* Without a GPU, a framework that imports will never ask for its libraries. */
    bool harmless = it.imported && (it.computed || gpus->count == 0);
    judge_libraries(&it, harmless ? VERDICT_WARNING : VERDICT_FAILURE);
    judge_hardware(&it, gpus);

    bool explained = checks_count(VERDICT_FAILURE) > failures;
    bool uses_cuda = it.platform == PLATFORM_CUDA || it.computed;
    bool raised = child_fact(probe, "error") != NULL;
    bool went_wrong = !child_fact(probe, "finished") || (child_fact(probe, "sum") && !it.computed);
    if (!it.imported)
        report_import_failure(&it);
    else if (!uses_cuda && (raised || !went_wrong))
        report_without_cuda(&it, gpus);
    else if (went_wrong && !explained)
        report_failure_in_use(&it, gpus);
    else if (!explained && checks_count(VERDICT_WARNING) == warnings)
        report_sound(&it, gpus);
}
