/* Kernels that their caller computes on the CPU, as the stand-ins for PyTorch's do. */
#include "simulator/driver/state.h"

#include <string.h>

uint64_t sim_host_bytes(CUdevice device, CUdeviceptr address, uint64_t bytes)
{
    uint64_t in_host = 0;
    size_t run = 0;
    bool on_host = false;
    enter(__func__);
    for (size_t done = 0; done < bytes && memory_resolve(device, address + done, &run, &on_host);
         done += run)
        in_host += on_host ? min_u64(run, bytes - done) : 0;
    leave(NULL);
    return in_host;
}

/* Shows the pages of several mappings again, side by side. */
static struct sim_window join_mappings(CUdevice device, CUdeviceptr address, uint64_t bytes)
{
    uint64_t lead = address % PAGE_BYTES;
    uint64_t mapped = round_up(lead + bytes, PAGE_BYTES);
    char *start = sys_reserve(mapped, PAGE_BYTES);
    size_t run = 0;
    bool on_host = false;
    for (uint64_t done = 0; done < mapped; done += run) {
        char *part = memory_resolve(device, address - lead + done, &run, &on_host);
        run = min_u64(run, mapped - done);
        if (!part ||
            SYS(SYS_mremap, part, 0, run, MREMAP_MAYMOVE | MREMAP_FIXED, start + done) < 0) {
            sys_unmap(start, mapped);
            return (struct sim_window){0};
        }
    }
    return (struct sim_window){start + lead, mapped};
}

struct sim_window sim_open_window(CUdevice device, CUdeviceptr address, uint64_t bytes)
{
    size_t run = 0;
    bool on_host = false;
    enter(__func__);
    struct sim_window window = {memory_resolve(device, address, &run, &on_host), 0};
    if (window.bytes && run < bytes)
        window = join_mappings(device, address, bytes);
    leave(NULL);
    return window;
}

void sim_close_window(struct sim_window window)
{
    if (window.mapped)
        sys_unmap(window.bytes - (uintptr_t)window.bytes % PAGE_BYTES, window.mapped);
}

CUresult sim_catch_up(CUstream stream)
{
    ENTER();
    races_start_checking();
    return stream_run(stream);
}

static void spoil(CUdevice device, const struct sim_operand *operand)
{
    struct sim_window window = sim_open_window(device, operand->address, operand->span);
    if (window.bytes)
        memset(window.bytes, RUBBISH, operand->span);
    sim_close_window(window);
}

CUresult sim_launch(CUstream stream, const struct sim_kernel *kernel)
{
    ENTER();
    stream = stream_find(stream);
    REQUIRE(stream, CUDA_ERROR_INVALID_HANDLE);
    REQUIRE(!stream->capturing, CUDA_ERROR_NOT_SUPPORTED); /* it has run, and cannot run again */
    CUresult result = stream_add(stream, (struct work){.kind = WORK_KERNEL});
    const struct sim_operand *end = kernel->operands + kernel->count;
    bool races = false;
    /* An operand with gaps may be interleaved with another stream's. */
    for (const struct sim_operand *operand = kernel->operands; operand < end; operand++)
        if (operand->bytes == operand->span)
            races |= races_note(stream, operand->address, operand->span, operand->written);
    for (const struct sim_operand *operand = kernel->operands; races && operand < end; operand++)
        if (operand->written)
            spoil(stream->context->device, operand);
    clock_run_kernel(stream, kernel);
    return result;
}
