/* Programs whose job runs under a daemon, in a container or on another machine. */
#include "tools/launcher/preflight.h"

#include "base/sys.h"
#include "setup/text/say.h"

#include <string.h>

#define IN_IMAGE ", with Overspill installed in the image"
#define ON_NODES ", with Overspill installed where the nodes can reach it"
#define BATCH_SCRIPT                                                                               \
    "start the job with 'overspill run -- COMMAND' inside the batch script" ON_NODES

static const struct remote_launcher {
    const char *names[4];
    const char *operands; /* what stands before the job's command; NULL for a batch script */
    const char *verbs[4]; /* of which one must be given, if there are any */
    const char *note;
} remote_launchers[] = {
    {{"docker", "podman", "nerdctl"}, "[OPTIONS] IMAGE", {"run", "create"}, IN_IMAGE},
    {{"docker", "podman", "nerdctl"}, "[OPTIONS] CONTAINER", {"exec"}, IN_IMAGE},
    {{"apptainer", "singularity"}, "[OPTIONS] IMAGE", {"exec", "run"}, IN_IMAGE},
    {{"kubectl"}, "[OPTIONS] POD --", {"exec", "run"}, IN_IMAGE},
    {{"srun"}, "[OPTIONS]", {NULL}, ON_NODES},
    {{"sbatch", "qsub", "bsub"}, NULL, {NULL}, NULL},
};

static bool is_among(const char *word, const char *const list[4])
{
    for (size_t i = 0; i < 4 && list[i]; i++)
        if (strcmp(word, list[i]) == 0)
            return true;
    return false;
}

/* Past `sudo -E`, `env NAME=VALUE` and the like. */
static char **skip_prefixes(char **words)
{
    static const char *const prefixes[4] = {"sudo", "env", "nohup", "time"};
    while (words[1] && is_among(basename(*words), prefixes))
        do
            words++;
        while (words[1] && (**words == '-' || strchr(*words, '=')));
    return words;
}

static const char *find_verb(char **words, const char *const verbs[4])
{
    static const char *const any_verb[4] = {"run", "create", "exec"};
    while (*words && !is_among(*words, any_verb))
        words++;
    return *words && is_among(*words, verbs) ? *words : NULL;
}

void remote_launchers_refuse(char **command)
{
    char **words = skip_prefixes(command);
    const char *name = basename(*words);
    for (const struct remote_launcher *each = remote_launchers;
         each < remote_launchers + COUNT_OF(remote_launchers); each++) {
        const char *verb = each->verbs[0] ? find_verb(words + 1, each->verbs) : "";
        if (!is_among(name, each->names) || !verb)
            continue;
        say("this would protect %s itself, and not the job that it starts", name);
        if (!each->operands)
            fail(BATCH_SCRIPT);
        fail("the right order is '%s%s%s %s overspill run -- COMMAND'%s", name, *verb ? " " : "",
             verb, each->operands, each->note);
    }
}
