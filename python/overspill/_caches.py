"""Flushes a framework's cache of GPU memory, when the engine asks for that."""

from __future__ import annotations

import contextlib
from types import ModuleType
from typing import Any

from overspill._native import Engine

_watched: list[tuple[Engine, Any]] = []


def flush_torch(engine: Engine, torch: Any) -> None:
    if torch.cuda.is_initialized():
        with contextlib.suppress(RuntimeError):  # older releases refuse while a pool is in use
            torch.cuda.empty_cache()
        engine.note_flush()


def _flush_cupy(cupy: Any) -> None:
    pool = cupy.get_default_memory_pool()
    if pool.free_bytes():
        pool.free_all_blocks()


def flush() -> None:
    """Runs between two of the job's bytecodes, where an error would look like the job's own."""
    for engine, framework in _watched:
        with contextlib.suppress(Exception):
            if framework.__name__ == "torch":
                flush_torch(engine, framework)
            else:
                _flush_cupy(framework)


def watch(engine: Engine, framework: ModuleType) -> None:
    _watched.append((engine, framework))
