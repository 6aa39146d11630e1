#include "runtime/gpu/driver/captures.h"

#include "base/lock.h"

#include <pthread.h>

/* `count` rises only under the write lock, so a reader that finds it 0 holds captures off. */
static pthread_rwlock_t gate = PTHREAD_RWLOCK_INITIALIZER;
static atomic_int count;
static atomic_bool ever;

void captures_add(void)
{
    rank_enter(RANK_CAPTURE_GATE);
    pthread_rwlock_wrlock(&gate);
    ever = true;
    count++;
    captures_allow();
}

void captures_remove(void)
{
    /* One that has begun by a call that we do not know was never counted. */
    for (int now = count; now > 0 && !atomic_compare_exchange_weak(&count, &now, now - 1);)
        continue;
}

bool captures_under_way(void)
{
    return count > 0;
}

bool captures_have_been_made(void)
{
    return ever;
}

bool captures_include(CUstream stream)
{
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    /* This error is the legacy stream's answer while a blocking stream is capturing. */
    return DRIVER(cuStreamIsCapturing, stream, &status) == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT ||
           status != CU_STREAM_CAPTURE_STATUS_NONE;
}

bool captures_hold_off(void)
{
    rank_enter(RANK_CAPTURE_GATE);
    pthread_rwlock_rdlock(&gate);
    if (count == 0)
        return true;
    captures_allow();
    return false;
}

void captures_allow(void)
{
    pthread_rwlock_unlock(&gate);
    rank_leave(RANK_CAPTURE_GATE);
}

void captures_after_fork_in_child(void)
{
    pthread_rwlock_init(&gate, NULL);
}
