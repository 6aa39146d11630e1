"""Measures the constants of the simulator's clock, under their names in its clock.c."""

import ctypes
import json
import statistics
import time

from experiments import driver, seconds
from jobs import MIB, seeded_torch, size

torch = seeded_torch()
torch.ones(1, device="cuda")
BYTES, SIDE, CALLS = size(1024, 8) * MIB, size(8192, 128), size(2000, 20)


def best(work):
    return min(seconds(work) for _ in range(4))


def flops(dtype):
    square = torch.randn(SIDE, SIDE, device="cuda", dtype=dtype)
    return 2 * SIDE**3 / best(lambda: square @ square)


def a_call(work):
    return best(lambda: [work() for _ in range(CALLS)]) / CALLS


def median_time(allocate, free):
    times = []
    for _ in range(5):
        began = time.perf_counter()
        address = allocate()
        times.append(time.perf_counter() - began)
        driver.call(free, address)
    return statistics.median(times)


def driver_call(name, *arguments):
    """Without what ctypes itself takes, as a call that does nothing shows."""
    function, nothing = getattr(driver.library, name), ctypes.CDLL(None).labs
    return max(0, a_call(lambda: function(*arguments)) - a_call(lambda: nothing(*arguments)))


def reread(source):
    """How many times a product reads an operand that is in host memory, going by its time."""
    rows = torch.randn(SIDE, SIDE, device="cuda", dtype=torch.bfloat16)
    layout = {
        "shape": (SIDE, SIDE),
        "typestr": "<i2",
        "data": (source.data_ptr(), False),
        "version": 2,
    }
    memory = type("Memory", (), {"__cuda_array_interface__": layout})()
    weights = torch.as_tensor(memory, device="cuda").view(torch.bfloat16)
    return best(lambda: rows @ weights) * figures["link_rate"] / (2 * SIDE**2)


first, second = (torch.empty(BYTES, dtype=torch.uint8, device="cuda") for _ in range(2))
pinned, one = torch.zeros(BYTES, dtype=torch.uint8).pin_memory(), torch.ones(1, device="cuda")
event = driver.U64(driver.get("cuEventCreate", 2))
figures = {
    "flops": flops(torch.float32),
    "half_flops": flops(torch.bfloat16),
    "memory_rate": 2 * BYTES / best(lambda: first.copy_(second)),
    "link_rate": BYTES / best(lambda: first.copy_(pinned, non_blocking=True)),
    "pinning": median_time(lambda: driver.get("cuMemHostAlloc", BYTES, 3), "cuMemFreeHost")
    * (1024 * MIB / BYTES),
    "allocating": median_time(lambda: driver.get("cuMemAlloc_v2", 20 * MIB), "cuMemFree_v2"),
    "waiting": a_call(lambda: (one.add_(1), torch.cuda.synchronize()))
    - a_call(lambda: one.add_(1)),
    "launching": a_call(lambda: one.add_(1)),
    "calling": driver_call("cuEventRecord", event, None),
}
figures["rereads"] = reread(pinned)
print("finding", json.dumps({name: float(f"{value:.3g}") for name, value in figures.items()}))
