/* A program that is linked to the driver. */
#include "simulator/driver/simulator.h"
#include "support/programs/program.h"

#include <dlfcn.h>
#include <pthread.h>

#define OK(call) REQUIRE((call) == CUDA_SUCCESS)
#define POINTER(host) ((CUdeviceptr)(uintptr_t)(host))

enum { THREADS = 4 };

static void start(void)
{
    CUcontext context = NULL;
    OK(cuInit(0));
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    OK(cuCtxSetCurrent(context));
}

static void expect_filled(CUdeviceptr address, size_t bytes, uint64_t seed)
{
    for (size_t at = 0; at < bytes; at += bytes / 64 / 8 * 8) {
        uint64_t word = 0;
        OK(cuMemcpyDtoH_v2(&word, address + at, sizeof word));
        REQUIRE(word == seed + at / 8);
    }
}

typedef CUresult (*allocator)(CUdeviceptr *address, size_t bytes);

/* As Caffe does: one allocation a blob, and a refusal is the end. */
static void allocate_blobs(allocator allocate)
{
    enum { BLOBS = 4, BLOB_BYTES = 100 << 20 };
    CUdeviceptr blobs[BLOBS];
    start();
    for (size_t i = 0; i < BLOBS; i++) {
        if (allocate(&blobs[i], BLOB_BYTES) != CUDA_SUCCESS)
            abort();
        OK(sim_fill(NULL, blobs[i], BLOB_BYTES, i << 32));
    }
    for (size_t i = 0; i < BLOBS; i++) {
        expect_filled(blobs[i], BLOB_BYTES, i << 32);
        OK(cuMemFree_v2(blobs[i]));
    }
    REQUIRE(sim_object_count() == 0);
}

static void *look_up(const char *symbol)
{
    return dlsym(dlopen("libcuda.so.1", RTLD_NOW), symbol);
}

static void by_linking(void)
{
    allocate_blobs(cuMemAlloc_v2);
}

static void by_dlsym(void)
{
    allocate_blobs((allocator)look_up("cuMemAlloc_v2"));
}

static void by_default_dlsym(void)
{
    allocate_blobs((allocator)dlsym(RTLD_DEFAULT, "cuMemAlloc_v2"));
}

static void by_first_resolver(void)
{
    __typeof__(&cuGetProcAddress) resolve = look_up("cuGetProcAddress");
    void *function = NULL;
    OK(resolve("cuMemAlloc", &function, 11030, 0));
    allocate_blobs((allocator)function);
}

/* As cudart 12 and 13 do: they ask the resolver for the resolver. */
static void by_second_resolver(void)
{
    __typeof__(&cuGetProcAddress_v2) resolve = look_up("cuGetProcAddress_v2");
    __typeof__(&cuGetProcAddress) older = NULL;
    void *function = &function;
    void *same = NULL;
    OK(resolve("", &function, 12000, 0, NULL));
    REQUIRE(!function);
    OK(resolve("cuGetProcAddress", (void **)&older, 11030, 0, NULL));
    OK(resolve("cuGetProcAddress", (void **)&resolve, 12000, 0, NULL));
    OK(older("cuMemAlloc", &same, 3020, 0));
    OK(resolve("cuMemAlloc", &function, 13000, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM,
               NULL));
    REQUIRE(function == same);
    allocate_blobs((allocator)function);
}

static const char *library_of(void *function)
{
    Dl_info info;
    REQUIRE(function && dladdr(function, &info));
    return strrchr(info.dli_fname, '/') + 1;
}

static void expect_hook(const char *symbol, const char *name, int version, bool per_thread)
{
    void *resolved = NULL;
    OK(cuGetProcAddress_v2(name, &resolved, version, per_thread ? 2 : 1, NULL));
    REQUIRE(resolved == look_up(symbol) && strcmp(library_of(resolved), "liboverspill.so") == 0);
}

static void every_hook_and_nothing_else(void)
{
#define X(symbol, name, version, suffix, parameters)                                               \
    expect_hook(#symbol, #name, version, sizeof #suffix > 1);
    CUDA_HOOKED_CALLS(X)
#undef X
    expect_hook("cuMemcpyHtoD_v2_ptds", "cuMemcpyHtoD", 3020, true);
    REQUIRE(strcmp(library_of(look_up("cuMemAllocManaged")), "libcuda.so.1") == 0);
    REQUIRE(!look_up("cuMemAlloc_v9") && dlerror());
    static const int other_signatures[] = {2000, 14000};
    for (size_t i = 0; i < 2; i++) {
        void *function = NULL;
        OK(cuGetProcAddress_v2("cuMemAlloc", &function, other_signatures[i], 0, NULL));
        REQUIRE(strcmp(library_of(function), "libcuda.so.1") == 0);
    }
    /* After this program comes Overspill. Asked from inside Overspill, it would be libc. */
    REQUIRE(strcmp(library_of(dlsym(RTLD_NEXT, "malloc")), "liboverspill.so") == 0);
}

static void *allocate_and_free(void *argument)
{
    uint64_t seed = (uintptr_t)argument;
    start();
    for (int round = 0; round < 30; round++) {
        CUdeviceptr address = 0;
        size_t bytes = (1 + random_below(&seed, 24)) * MIB - 8 * random_below(&seed, 1000);
        bool ordered = random_below(&seed, 2);
        OK(ordered ? cuMemAllocAsync(&address, bytes, NULL) : cuMemAlloc_v2(&address, bytes));
        OK(sim_fill(NULL, address, bytes, seed));
        expect_filled(address, bytes, seed);
        REQUIRE(sim_device_bytes(0) <= 256 * MIB);
        OK(sim_fill(NULL, address, bytes, 0)); /* still queued when the memory is freed */
        OK(random_below(&seed, 2) && ordered ? cuMemFreeAsync(address, NULL)
                                             : (cuCtxSynchronize(), cuMemFree_v2(address)));
    }
    OK(cuCtxSynchronize());
    return NULL;
}

static void many_threads(void)
{
    pthread_t threads[THREADS];
    for (uintptr_t i = 0; i < THREADS; i++)
        REQUIRE(pthread_create(&threads[i], NULL, allocate_and_free, (void *)i) == 0);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void copy_rows(char *to, const char *from, CUdeviceptr device)
{
    CUDA_MEMCPY2D up = {.srcMemoryType = CU_MEMORYTYPE_HOST,
                        .srcHost = from,
                        .srcPitch = MIB,
                        .srcY = 1,
                        .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                        .dstDevice = device,
                        .dstPitch = MIB,
                        .dstY = 1,
                        .WidthInBytes = MIB,
                        .Height = 11};
    CUDA_MEMCPY3D down = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                          .srcDevice = device,
                          .srcPitch = MIB,
                          .srcHeight = 4,
                          .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                          .dstDevice = POINTER(to),
                          .dstPitch = MIB,
                          .dstHeight = 4,
                          .WidthInBytes = MIB,
                          .Height = 4,
                          .Depth = 3};
    OK(cuMemcpyHtoA_v2((CUarray)device, 0, from, MIB));
    OK(cuMemcpy2D_v2(&up));
    OK(cuMemcpy3DAsync_v2(&down, NULL));
}

static void pageable_copies(void)
{
    CUdeviceptr device = 0;
    start();
    char *from = filled(LARGE, 1);
    char *to = filled(LARGE, 2);
    OK(cuMemAlloc_v2(&device, LARGE));
    OK(cuMemcpyHtoD_v2(device, from, LARGE));
    OK(cuMemcpyDtoHAsync_v2_ptsz(to, device, LARGE, NULL));
    REQUIRE(holds(to, LARGE, 1));

    fill(from, LARGE, 3);
    OK(cuMemcpyAsync(device, POINTER(from), LARGE, NULL));
    OK(cuMemcpy(POINTER(to), device, LARGE));
    REQUIRE(holds(to, LARGE, 3));

    fill(from, LARGE, 4);
    copy_rows(to, from, device);
    REQUIRE(holds(to, 12 * MIB, 4));
}

static void copies_that_come_late(void)
{
    CUdeviceptr device = 0;
    size_t bytes = 2 * MIB;
    start();
    char *registered = filled(8 * MIB, 1);
    char *batched = filled(8 * MIB, 2);
    char *boxed = filled(8 * MIB, 3);
    char *single = filled(8 * MIB, 4);
    CUdeviceptr to = POINTER(batched);
    spill();
    OK(cuMemAlloc_v2(&device, bytes));
    OK(cuMemHostRegister_v2(registered, bytes, 0));
    OK(cuMemcpyHtoDAsync_v2(device, registered, bytes, NULL));
    REQUIRE(sim_copied_bytes() == 0); /* nobody has waited for it */
    OK(cuMemcpyWithAttributesAsync(POINTER(single), device, bytes, NULL, NULL));
    OK(cuMemcpyBatchAsync_v2(&to, &device, &bytes, 1, NULL, NULL, 0, NULL));
    CUDA_MEMCPY3D_BATCH_OP box = {{CU_MEMCPY_OPERAND_TYPE_POINTER, {{.ptr = device}}},
                                  {CU_MEMCPY_OPERAND_TYPE_POINTER, {{.ptr = POINTER(boxed)}}},
                                  {KIB, KIB, 2},
                                  0,
                                  0};
    OK(cuMemcpy3DBatchAsync_v2(1, &box, 0, NULL));
    spill();
    OK(cuCtxSynchronize());
    REQUIRE(holds(batched, bytes, 1) && holds(boxed, bytes, 1) && holds(single, bytes, 1));
}

MAIN(CASE(by_linking), CASE(by_dlsym), CASE(by_default_dlsym), CASE(by_first_resolver),
     CASE(by_second_resolver), CASE(every_hook_and_nothing_else), CASE(many_threads),
     CASE(pageable_copies), CASE(copies_that_come_late))
