"""Flushes a framework's cache of GPU memory, when the runtime asks for that."""

from __future__ import annotations

import contextlib
from types import ModuleType
from typing import Any

from overspill._native import Runtime

_watched: list[tuple[Runtime, Any]] = []


def flush_torch(runtime: Runtime, torch: Any) -> None:
    if torch.cuda.is_initialized():
        with contextlib.suppress(RuntimeError):  # older releases refuse while a pool is in use
            torch.cuda.empty_cache()
        runtime.note_flush()


def _flush_cupy(cupy: Any) -> None:
    pool = cupy.get_default_memory_pool()
    if pool.free_bytes():
        pool.free_all_blocks()


def flush() -> None:
    """Runs between two of the job's bytecodes, where an error would look like the job's own."""
    for runtime, framework in _watched:
        with contextlib.suppress(Exception):
            if framework.__name__ == "torch":
                flush_torch(runtime, framework)
            else:
                _flush_cupy(framework)


def watch(runtime: Runtime, framework: ModuleType) -> None:
    _watched.append((runtime, framework))
