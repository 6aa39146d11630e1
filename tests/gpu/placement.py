"""Where a job's tensors are by the driver's own word, and whether its cache has settled."""

import ctypes
import functools

MEMORY_TYPE, HOST = 2, 1


@functools.lru_cache(maxsize=None)
def _driver():
    return ctypes.CDLL("libcuda.so.1")


def is_in_host(address):
    kind = ctypes.c_uint()
    error = _driver().cuPointerGetAttribute(
        ctypes.byref(kind), MEMORY_TYPE, ctypes.c_uint64(address)
    )
    assert not error, f"cuPointerGetAttribute gave {error}"
    return kind.value == HOST


def host_share(address, size):
    """By eight probes, since an allocation may be split."""
    return sum(is_in_host(address + size * (2 * n + 1) // 16) for n in range(8)) / 8


class LastStep:
    """A context around one step. Its figures are of the outputs of the model's layers."""

    def __init__(self, model):
        import torch

        self.torch = torch
        self.layers = [layer for layer in model.modules() if not list(layer.children())]
        self.bytes = self.in_host = 0

    def _flushes(self):
        figures = self.torch.cuda.memory_stats()
        return figures.get("num_alloc_retries", 0) + figures.get("num_sync_all_streams", 0)

    def _look(self, _layer, _inputs, output):
        if isinstance(output, self.torch.Tensor) and output.is_cuda and output.numel():
            storage = output.untyped_storage()
            self.bytes += storage.nbytes()
            self.in_host += storage.nbytes() * host_share(storage.data_ptr(), storage.nbytes())

    def __enter__(self):
        self.hooks = [layer.register_forward_hook(self._look) for layer in self.layers]
        self.flushes = self._flushes()

    def __exit__(self, *_):
        for hook in self.hooks:
            hook.remove()
        self.figures = {
            "in_host": self.in_host / self.bytes,
            "flushes": self._flushes() - self.flushes,
        }
