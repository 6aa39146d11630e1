"""The C engine, through ctypes."""

from __future__ import annotations

import ctypes
import functools
from typing import Any

SIGNATURES: dict[str, tuple[Any, ...]] = {  # the result, then the parameters
    "set_cache_flusher": (None, ctypes.c_void_p),
    "is_host_backed": (ctypes.c_bool, ctypes.c_uint64, ctypes.c_uint64),
}


class Engine:
    def __init__(self, library: ctypes.CDLL) -> None:
        self.library = library

    def __getattr__(self, name: str) -> Any:
        function = getattr(self.library, f"overspill_{name}")
        function.restype, *function.argtypes = SIGNATURES[name]
        setattr(self, name, function)
        return function


@functools.lru_cache(maxsize=None)
def preloaded() -> Engine | None:
    """The engine that `overspill run` has put into this process, if it has."""
    process = ctypes.CDLL(None)
    return Engine(process) if hasattr(process, "overspill_is_host_backed") else None
