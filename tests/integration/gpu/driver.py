"""The driver through ctypes, as programs that allocate the way each framework does."""

import ctypes
import os
import shutil
from pathlib import Path

MIB = 1 << 20
OUT_OF_MEMORY = 2
U64 = ctypes.c_uint64

library = ctypes.CDLL("libcuda.so.1")


class DriverError(Exception):
    pass


def _argument(value):
    return U64(value) if isinstance(value, int) else value


def status(name, *arguments):
    return getattr(library, name)(*map(_argument, arguments))


def call(name, *arguments):
    result = status(name, *arguments)
    if result:
        raise DriverError(name, result)


def get(name, *arguments):
    """For a function whose first parameter receives its result."""
    result = U64()
    call(name, ctypes.byref(result), *arguments)
    return result.value


def counter(name, *arguments):
    function = getattr(library, f"sim_{name}")
    function.restype = U64
    return function(*arguments)


def use_device(ordinal=0):
    call("cuInit", 0)
    context = get("cuDevicePrimaryCtxRetain", ordinal)
    call("cuCtxSetCurrent", context)
    return context


def word_at(address):
    return get("cuMemcpyDtoH_v2", address, 8)


def exercise(address, size, stream=0):
    """Kernels write all of it and then read it."""
    call("sim_fill", stream, address, size, 7)
    call("sim_add", stream, address, address, size)
    call("cuStreamSynchronize", stream)
    assert word_at(address + size - 8) == 2 * (7 + size // 8 - 1)


class Properties(ctypes.Structure):
    _fields_ = (
        ("type", ctypes.c_int),
        ("handle_types", ctypes.c_int),
        ("location_type", ctypes.c_int),
        ("location_id", ctypes.c_int),
        ("metadata", U64),
        ("compression", ctypes.c_ubyte),
        ("rdma", ctypes.c_ubyte),
    )


def device_properties(ordinal=0, handle_types=0, rdma=0):
    return ctypes.byref(Properties(1, handle_types, 1, ordinal, 0, 0, rdma))


def grant(address, size, ordinal=0):
    call("cuMemSetAccess", address, size, (ctypes.c_int * 3)(1, ordinal, 3), 1)


class Caller:
    """Calls the driver from a library of the given name."""

    def __init__(self, path):
        copy = self.library = Path("site", path).resolve()
        copy.parent.mkdir(parents=True, exist_ok=True)
        if not copy.exists():
            shutil.copy(Path(__file__).parent / "libvia.so", copy)
        self.via = ctypes.CDLL(copy).via
        self.refusals = 0

    def attempt(self, name, *arguments):
        """The call's result, or None if it is out of memory."""
        result = U64()
        error = self.via(getattr(library, name), ctypes.byref(result), *map(_argument, arguments))
        if error not in (0, OUT_OF_MEMORY):
            raise DriverError(name, error)
        self.refusals += error == OUT_OF_MEMORY
        return None if error else result.value

    def malloc(self, size):
        return self.attempt("cuMemAlloc_v2", size)

    def memory_info(self):
        total = U64()
        return self.attempt("cuMemGetInfo_v2", ctypes.byref(total)), total.value


class CachingAllocator(Caller):
    """CuPy's: keeps what is freed, and flushes it before each of two retries."""

    def __init__(self):
        super().__init__("cupy_backends/cuda/api/runtime.cpython-311.so")
        self.live, self.cached = {}, {}

    def allocate(self, size):
        address = next((at for at, cached in self.cached.items() if cached == size), None)
        self.cached.pop(address, None)
        address = address or self.malloc(size)
        for _ in range(2):
            if not address:
                self.flush()
                address = self.malloc(size)
        if not address:
            raise MemoryError
        self.live[address] = size
        return address

    def free(self, address):
        self.cached[address] = self.live.pop(address)

    def flush(self):
        while self.cached:
            call("cuMemFree_v2", self.cached.popitem()[0])


class RegionAllocator(Caller):
    """TensorFlow's and JAX's: takes regions up to a ceiling, and shrinks one that is refused.

    Tensors go into the smallest gap that holds them, at its low end unless it fills `downwards`.
    """

    downwards = False

    def __init__(self, path, ceiling, growth):
        super().__init__(path)
        self.left = int(ceiling(*self.memory_info()))
        self.next_region = 2 * MIB if growth else self.left
        self.gaps = []

    def take_region(self, size):
        return self.malloc(size)

    def extend(self, size):
        if size > self.left:
            return
        while self.next_region < size:
            self.next_region *= 2
        region = min(self.next_region, self.left) // 256 * 256
        while not (address := self.take_region(region)):
            region = int(region * 0.9) // 256 * 256
            if region < size:
                return
        self.left -= region
        self.next_region *= 2
        self.gaps.append([region, address])

    def allocate(self, size):
        for _ in range(3):
            gap = min((gap for gap in self.gaps if gap[0] >= size), default=None)
            if gap and self.downwards:
                gap[0] -= size
                return gap[1] + gap[0]
            if gap:
                gap[:] = gap[0] - size, gap[1] + size
                return gap[1] - size
            self.extend(size)
        raise MemoryError


class HandleAllocator(RegionAllocator):
    """As in JAX 0.11 and TensorFlow 2.22, where each region is one handle."""

    PAGE = 2 * MIB
    DESCRIPTOR_AND_FABRIC = 1 | 8

    has_one_region = False
    regions = ()

    def take_region(self, size):
        size = -(-size // self.PAGE) * self.PAGE
        properties = device_properties(handle_types=self.DESCRIPTOR_AND_FABRIC, rdma=1)
        handle = self.attempt("cuMemCreate", size, properties, 0)
        if not handle:
            return None
        if self.has_one_region and self.regions:
            os.abort()
        address = get("cuMemAddressReserve", size, self.PAGE, 0, 0)
        call("cuMemMap", address, size, 0, handle, 0)
        grant(address, size)
        self.regions += ((address, size, handle),)
        return address

    def close(self):
        for address, size, handle in self.regions:
            call("cuMemUnmap", address, size)
            call("cuMemRelease", handle)
            call("cuMemAddressFree", address, size)


def jax():
    """A preallocated pool must be one region, which 0.12 fills downwards."""
    preallocates = os.environ.get("XLA_PYTHON_CLIENT_PREALLOCATE") != "false"
    fraction = float(os.environ.get("XLA_CLIENT_MEM_FRACTION", "0.75"))
    version = os.environ.get("JAX_VERSION", "0.11.2")
    path = "jax_plugins/xla_cuda13/xla_cuda_plugin.so"
    Path("site", path).parent.mkdir(parents=True, exist_ok=True)
    Path("site", path).with_name("version.py").write_text(f'import os\n_version = "{version}"\n')
    allocator = HandleAllocator(path, lambda _, total: total * fraction, not preallocates)
    allocator.has_one_region = preallocates
    allocator.downwards = preallocates and version == "0.12.1" and "XLA_FLAGS" not in os.environ
    return allocator


def tensorflow(kind=HandleAllocator):
    growth = os.environ.get("TF_FORCE_GPU_ALLOW_GROWTH") == "true"
    return kind("tensorflow/libtensorflow_framework.so.2", lambda free, _: free - 50 * MIB, growth)


def older_tensorflow():
    return tensorflow(RegionAllocator)
