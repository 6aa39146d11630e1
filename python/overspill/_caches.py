"""Flushes a framework's cache of GPU memory, when the engine thinks that pressure has ended."""

from __future__ import annotations

import contextlib
from types import ModuleType
from typing import Any

from overspill._native import Engine

_watched: list[tuple[Engine, Any]] = []


def _flush_torch(engine: Engine, torch: Any) -> None:
    def has_idle_host_memory(segment: dict[str, Any]) -> bool:
        if segment["active_size"] and not segment.get("is_expandable"):
            return False  # only whole segments are given back
        address = segment["address"]
        for block in segment["blocks"]:
            if block["state"] == "inactive" and engine.is_host_backed(address, block["size"]):
                return True
            address += block["size"]
        return False

    if torch.cuda.is_initialized() and any(map(has_idle_host_memory, torch.cuda.memory_snapshot())):
        torch.cuda.empty_cache()


def _flush_cupy(cupy: Any) -> None:
    pool = cupy.get_default_memory_pool()
    if pool.free_bytes():
        pool.free_all_blocks()


def flush() -> None:
    """Runs between two of the job's bytecodes, where an error would look like the job's own."""
    for engine, framework in _watched:
        with contextlib.suppress(Exception):
            if framework.__name__ == "torch":
                _flush_torch(engine, framework)
            else:
                _flush_cupy(framework)


def watch(engine: Engine, framework: ModuleType) -> None:
    _watched.append((engine, framework))
