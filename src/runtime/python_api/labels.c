/* What python/overspill/_labels.py tells the journal. */
#include "base/libc.h"
#include "job/job.h"
#include "runtime/attribution/attribution.h"
#include "runtime/attribution/origins.h"
#include "runtime/python_api/api.h"

#include <dlfcn.h>

ADAPTER(bool, learn_frames, (const struct frame_sample *sample))
{
    return interpreter_learn(sample);
}

ADAPTER(void, know_folder, (int which, const char *path))
{
    stack_know_folder((enum known_folder)which, path);
}

ADAPTER(void, follow_torch, (const void *module_call))
{
    void *library = dlopen("libc10.so", RTLD_LAZY | RTLD_NOLOAD);
    void *is_enabled = library ? libc_dlsym()(library, "_ZN3c108GradMode10is_enabledEv") : NULL;
    stack_know_module_call(module_call);
    if (is_enabled)
        notes_follow_torch((bool (*)(void))is_enabled);
}

ADAPTER(bool, is_recording, (void))
{
    return job->settings.recording;
}

ADAPTER(void, name_module,
        (const void *module, const void *type, const void *parent, const char *name))
{
    origins_name_module(module, type, parent, name);
}

ADAPTER(void, tag, (uint64_t address, bool is_weight))
{
    note(JOURNAL_TAGGED, PLACE_RAM, address, is_weight ? HOLDING_WEIGHTS : HOLDING_OPTIMIZER_STATE);
}

ADAPTER(void, finish_labels, (void))
{
    note(JOURNAL_EXITING, PLACE_RAM, 0, 0);
    interpreter_stop();
}
