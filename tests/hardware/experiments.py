"""What a real driver does with host-backed memory: `experiments.py NAME...`. Each prints a line."""

import ctypes
import os
import sys
import time
import traceback
from pathlib import Path

from jobs import MIB, REHEARSAL, placement, seeded_torch, size

sys.path.append(str(Path(__file__).parent.parent / "integration" / "gpu"))
import driver
from driver import U64, call, get, status

BYTES = size(256, 8) * MIB
DEVICE_LOCATION, HOST, HOST_NUMA = 1, 2, 3


def runtime():
    """The CUDA runtime that PyTorch has loaded."""
    seeded_torch()
    lines = Path("/proc/self/maps").read_text().splitlines()
    return ctypes.CDLL(next(Path(line.split()[-1]).name for line in lines if "libcudart" in line))


def synchronize():
    call("cuCtxSynchronize")


def seconds(work):
    synchronize()
    start = time.perf_counter()
    work()
    synchronize()
    return time.perf_counter() - start


def properties(location, handle_types=0, rdma=0):
    return ctypes.byref(driver.Properties(1, handle_types, location, 0, 0, 0, rdma))


def host_location():
    """The one that Overspill prefers."""
    supported = ctypes.c_int()
    status("cuDeviceGetAttribute", ctypes.byref(supported), 145, 0)
    return HOST if supported.value else HOST_NUMA


def mapped(*locations):
    address, each = get("cuMemAddressReserve", BYTES, 0, 0, 0), BYTES // len(locations)
    for index, location in enumerate(locations):
        handle = get("cuMemCreate", each, properties(location), 0)
        call("cuMemMap", address + index * each, each, 0, handle, 0)
    driver.grant(address, BYTES)
    return address


BACKINGS = {
    "device": lambda: get("cuMemAlloc_v2", BYTES),
    "pinned": lambda: get("cuMemHostAlloc", BYTES, 3),
    "host VMM": lambda: mapped(host_location()),
    "split": lambda: mapped(DEVICE_LOCATION, host_location()),
}


def floats_at(address):
    torch = seeded_torch()
    layout = {"shape": (BYTES // 4,), "typestr": "<f4", "data": (address, False), "version": 2}
    tensor = torch.as_tensor(
        type("Memory", (), {"__cuda_array_interface__": layout})(), device="cuda"
    )
    assert tensor.is_cuda and tensor.data_ptr() == address
    return tensor


def on_each_backing(experiment):
    """Goes on after a backing that this driver lacks, but not after a wrong result."""
    results = []
    for name, allocate in BACKINGS.items():
        try:
            address = allocate()
        except driver.DriverError as error:
            results.append(f"{name}: unavailable {error.args}")
        else:
            results.append(f"{name}: {experiment(address)}")
    return "; ".join(results)


def recorded_bytes():
    """Under --gpu, where the budget less the free memory is what has been recorded."""
    torch = seeded_torch()
    nvml, card, memory = ctypes.CDLL("libnvidia-ml.so.1"), U64(), (U64 * 3)()
    assert (
        nvml.nvmlInit_v2() == 0 and nvml.nvmlDeviceGetHandleByIndex_v2(0, ctypes.byref(card)) == 0
    )

    def use():
        assert nvml.nvmlDeviceGetMemoryInfo(card, memory) == 0
        return memory[2], -driver_free()

    def driver_free():
        return get("cuMemGetInfo_v2", ctypes.byref(U64()))

    def growth(work):
        before, _kept, after = use(), work(), use()
        return [(new - old) // MIB for old, new in zip(before, after)]

    torch.ones(1, device="cuda")
    found = {"torch": growth(lambda: torch.empty(1024 * MIB, dtype=torch.uint8, device="cuda"))}
    assert abs(found["torch"][0] - found["torch"][1]) <= 16, found
    found["nccl"] = growth(lambda: all_reduce(torch.ones(8, device="cuda")))
    return f"MiB by NVML and as recorded: {found}"


def all_reduce(tensor):
    if REHEARSAL:
        return
    distributed = seeded_torch().distributed
    if not distributed.is_initialized():
        store = distributed.HashStore()
        distributed.init_process_group("nccl", store=store, rank=0, world_size=1)
    distributed.all_reduce(tensor)


def host_virtual_memory():
    attributes = {}
    for number in (102, 134, 141, 145):
        value = ctypes.c_int()
        failed = status("cuDeviceGetAttribute", ctypes.byref(value), number, 0)
        attributes[number] = None if failed else value.value
    results = {
        (location, handles, rdma): status(
            "cuMemCreate", ctypes.byref(U64()), 2 * MIB, properties(location, handles, rdma), 0
        )
        for location in (HOST, HOST_NUMA)
        for handles, rdma in ((0, 0), (1, 0), (1, 1), (8, 1))
    }
    return f"attributes {attributes}; cuMemCreate by location, handle type and RDMA {results}"


def library_kernels():
    torch = seeded_torch()
    functional = torch.nn.functional
    side = size(2048, 128)
    weight = torch.randn(16, 16, 3, 3, device="cuda")
    kernels = {
        "cuBLAS": lambda x: x @ x.t(),
        "cuDNN": lambda x: functional.conv2d(x.view(4, 16, -1, 64), weight),
        "attention": lambda x: functional.scaled_dot_product_attention(*[x.view(4, 4, -1, 64)] * 3),
        "Triton": torch.compile(lambda x: (x.sin() * 2).sum(1), disable=REHEARSAL),
    }
    if not REHEARSAL and torch.cuda.get_device_capability() >= (9, 0):
        import tma

        kernels.update(tma.kernels())
    values, expected = torch.randn(side, side, device="cuda"), {}

    def run(address):
        middle = (BYTES // 4 - side * side) // 2  # across a split backing's seam
        x = floats_at(address)[middle : middle + side * side].view(side, side).copy_(values)
        for name, kernel in kernels.items():
            result = kernel(x)
            assert torch.equal(result, expected.setdefault(name, result)), name
        return {name: f"{seconds(lambda k=k: k(x)) * 1e3:.1f} ms" for name, k in kernels.items()}

    return on_each_backing(run)


def across_the_seam():
    torch = seeded_torch()

    def run(address):
        x, values = floats_at(address), torch.rand(BYTES // 4)
        assert torch.equal(x.copy_(values).mul_(2).cpu(), values * 2)
        assert torch.equal(x.clone().cpu(), values * 2)
        if not REHEARSAL:
            call("cuMemsetD8_v2", address, 0, BYTES)
            assert not x.any()
        return "right"

    return on_each_backing(run)


def copy_directions():
    torch, cuda = seeded_torch(), runtime()
    other, stream = torch.empty(BYTES // 4, device="cuda"), torch.cuda.Stream()
    pinned = torch.empty(BYTES // 4, pin_memory=True)

    def run(address):
        x, found = floats_at(address), {}
        pairs = {
            "H2D": (x, pinned, 1),
            "D2H": (pinned, x, 2),
            "D2D": (other, x, 3),
            "any": (x, other, 4),
        }
        for name, (target, source, kind) in pairs.items():
            arguments = (
                *map(U64, (target.data_ptr(), source.data_ptr(), BYTES)),
                kind,
                U64(stream.cuda_stream),
            )
            late = source.is_cuda
            source.fill_(0 if late else 7)
            synchronize()
            with torch.cuda.stream(stream):
                torch.cuda._sleep(200_000_000)
                if late:
                    source.fill_(7)
                error = cuda.cudaMemcpyAsync(*arguments)
            found[name] = f"error {error}" if error else "blocks" if stream.query() else "async"
            synchronize()
            assert not error and float(target[-1]) == 7, (
                f"{name} failed or is out of order: {found}"
            )
            with torch.cuda.graph(torch.cuda.CUDAGraph(), stream=stream):
                found[name] += f", in capture {cuda.cudaMemcpyAsync(*arguments)}"
        return found

    return on_each_backing(run)


def pointer_queries():
    torch = seeded_torch()

    def run(address):
        x = floats_at(address).fill_(3)
        assert torch.from_dlpack(x).data_ptr() == x.data_ptr()
        all_reduce(x)
        assert float(x[-1]) == 3
        shares.append(placement.host_share(address, BYTES))
        if REHEARSAL:
            return "right"
        kind, ordinal = (get("cuPointerGetAttribute", which, address) for which in (2, 9))
        shareable = status("cuIpcGetMemHandle", (ctypes.c_char * 64)(), address) == 0
        return f"memory type {kind}, device {ordinal}, IPC {shareable}"

    shares = []
    found = on_each_backing(run)
    assert shares == [0, 1, 1, 0.5], f"the checks of placement rely on these: {shares}; {found}"
    return found


def headroom_needed():
    """What libraries take behind the allocator's back, which is what the headroom must cover."""
    torch = seeded_torch()
    x = torch.ones(8, 8, 64, 64, device="cuda")

    def outside_the_allocator():
        free = get("cuMemGetInfo_v2", ctypes.byref(U64()))
        return -free - torch.cuda.memory_reserved()

    works = {
        "cuBLAS": lambda: x @ x,
        "cuDNN": lambda: torch.nn.functional.conv2d(x, x),
        "cuFFT": lambda: torch.fft.fft(x),
        "cuSOLVER": lambda: torch.linalg.qr(x[0, 0]),
        "NCCL": lambda: all_reduce(x),
    }
    found = {}
    for name, work in works.items():
        before = outside_the_allocator()
        seconds(work)
        found[name] = (outside_the_allocator() - before) // MIB
    return f"MiB: {found}"


def costs():
    torch = seeded_torch()
    made = creation_times()
    pinned = [torch.empty(BYTES, dtype=torch.uint8, pin_memory=True) for _ in "ab"]
    buffers = [get("cuMemAlloc_v2", BYTES) for _ in "ab"]
    streams = [get("cuStreamCreate", 1) for _ in "ab"]

    def both_ways():
        call("cuMemcpyAsync", pinned[0].data_ptr(), buffers[0], BYTES, streams[0])
        call("cuMemcpyAsync", buffers[1], pinned[1].data_ptr(), BYTES, streams[1])

    index = torch.randint(4096, (size(MIB, 64),), device="cuda")

    def atomics(address):
        x, ones = floats_at(address)[-4096:].zero_(), torch.ones(len(index), device="cuda")
        took = seconds(lambda: x.index_add_(0, index, ones))
        assert float(x.sum()) == len(index)
        return f"{took * 1e3:.1f} ms"

    most = size(os.sysconf("SC_PHYS_PAGES") * 4096 // 8, 4 * BYTES)  # a share that harms nobody
    count = 0
    while (count + 1) * BYTES <= most and not status(
        "cuMemHostAlloc", ctypes.byref(U64()), BYTES, 3
    ):
        count += 1
    return (
        f"to make 1 GiB {made}; duplex {2 * BYTES / seconds(both_ways) / 1e9:.1f} GB/s; "
        f"index_add_ {on_each_backing(atomics)}; pinned {count * BYTES // MIB} of {most // MIB} MiB"
    )


def creation_times():
    found = {}
    for name, allocate in BACKINGS.items():
        try:
            found[name] = f"{seconds(allocate) * 1024 * MIB / BYTES:.2f} s"
        except driver.DriverError:
            found[name] = None
    return found


if __name__ == "__main__":
    driver.use_device()
    failed = False
    for experiment in sys.argv[1:]:
        try:
            print(f"finding {experiment}: {globals()[experiment]()}", flush=True)
        except Exception:
            traceback.print_exc()
            failed = True
    sys.exit(failed)
