"""Batch-size finders must meet the real limit, or they would settle on a batch that crawls."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Iterator
from types import ModuleType
from typing import Any, Callable

from overspill._native import Runtime

Function = Callable[..., Any]


@contextlib.contextmanager
def _without_spilling(runtime: Runtime) -> Iterator[None]:
    runtime.suspend_spilling(1)
    try:
        yield
    finally:
        runtime.suspend_spilling(-1)


def _lightning(runtime: Runtime, scale_batch_size: Function) -> Function:
    return _without_spilling(runtime)(scale_batch_size)


def _accelerate(runtime: Runtime, find_executable_batch_size: Function) -> Function:
    """Its trial is the whole run. A batch of one is the last that it has, so that one may spill."""

    @functools.wraps(find_executable_batch_size)
    def find(function: Function | None = None, *arguments: Any, **keywords: Any) -> Any:
        if function is None:
            return lambda later: find(later, *arguments, **keywords)

        @functools.wraps(function)
        def trial(batch_size: int, *rest: Any, **named: Any) -> Any:
            with _without_spilling(runtime) if batch_size > 1 else contextlib.nullcontext():
                return function(batch_size, *rest, **named)

        return find_executable_batch_size(trial, *arguments, **keywords)

    return find


def _ultralytics(runtime: Runtime, autobatch: Function) -> Function:
    """It extrapolates to a fraction of the card's size, which --gpu does not change."""
    signature = inspect.signature(autobatch)

    @functools.wraps(autobatch)
    def within_budget(*arguments: Any, **keywords: Any) -> Any:
        call = signature.bind(*arguments, **keywords)
        call.apply_defaults()
        device = next(call.arguments["model"].parameters()).device
        if device.type == "cuda" and "fraction" in call.arguments:
            call.arguments["fraction"] *= runtime.gpu_share(device.index)
        with _without_spilling(runtime):
            return autobatch(*call.args, **call.kwargs)

    return within_budget


# By the name of the function. sitecustomize.py lists the modules in which they are looked for.
FINDERS = {
    "_scale_batch_size": _lightning,
    "find_executable_batch_size": _accelerate,
    "autobatch": _ultralytics,
}


def adapt(runtime: Runtime, module: ModuleType) -> None:
    for name, wrap in FINDERS.items():
        if hasattr(module, name):
            setattr(module, name, wrap(runtime, getattr(module, name)))
