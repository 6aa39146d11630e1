"""Where a job's tensors are by the driver's own word, and whether its cache has settled."""

from __future__ import annotations

import ctypes
import functools
from typing import Any

MEMORY_TYPE, HOST = 2, 1


@functools.lru_cache(maxsize=None)
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def is_in_host(address: int) -> bool:
    kind = ctypes.c_uint()
    ask = _driver().cuPointerGetAttribute
    if error := ask(ctypes.byref(kind), MEMORY_TYPE, ctypes.c_uint64(address)):
        raise RuntimeError(f"cuPointerGetAttribute gave {error}")
    return kind.value == HOST


def host_share(address: int, size: int) -> float:
    """By eight probes, since an allocation may be split."""
    return sum(is_in_host(address + size * (2 * n + 1) // 16) for n in range(8)) / 8


class LastStep:
    """A context around one step. Its figures are of the outputs of the model's layers."""

    def __init__(self, model: Any) -> None:
        import torch  # not before, since JAX's jobs use this file too

        self.torch = torch
        self.layers = [layer for layer in model.modules() if not list(layer.children())]
        self.bytes = self.in_host = 0.0

    def _flushes(self) -> int:
        figures = self.torch.cuda.memory_stats()
        return int(figures.get("num_alloc_retries", 0) + figures.get("num_sync_all_streams", 0))

    def _look(self, _layer: Any, _inputs: Any, output: Any) -> None:
        if isinstance(output, self.torch.Tensor) and output.is_cuda and output.numel():
            storage = output.untyped_storage()
            self.bytes += storage.nbytes()
            self.in_host += storage.nbytes() * host_share(storage.data_ptr(), storage.nbytes())

    def __enter__(self) -> None:
        self.hooks = [layer.register_forward_hook(self._look) for layer in self.layers]
        self.flushes_before = self._flushes()

    def __exit__(self, *_: object) -> None:
        for hook in self.hooks:
            hook.remove()
        flushes = self._flushes() - self.flushes_before
        self.figures = {"in_host": self.in_host / self.bytes, "flushes": flushes}
