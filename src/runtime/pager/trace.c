#include "runtime/pager/trace.h"

#include "base/descriptor.h"
#include "base/sys.h"
#include "job/job.h"

#include <fcntl.h>

static struct descriptor file;

bool trace_is_on(void)
{
    return descriptor_is_open(&file);
}

void trace_note(enum trace_kind kind, uint32_t block, uint64_t amount, uint64_t detail)
{
    if (kind == TRACE_START && *job->settings.trace)
        descriptor_adopt(&file, SYS(SYS_openat, AT_FDCWD, job->settings.trace,
                                    O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    struct trace_event event = {kind, block, amount, detail};
    if (trace_is_on())
        DESCRIPTOR_CALL(&file, SYS_write, &event, sizeof event);
}

void trace_after_fork_in_child(void)
{
    descriptor_close(&file);
}
