"""The settings of PyTorch's CUDA allocator that the runtime must know of, or take over."""

from __future__ import annotations

import functools
import os
from typing import Any, Callable

from overspill._native import Runtime


def adapt(runtime: Runtime, torch: Any) -> None:
    names = ("PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF")
    settings = "".join(os.environ.get(name, "") for name in names)
    _take_over_fraction(runtime, torch, is_preset="per_process_memory_fraction" in settings)
    if "max_split_size_mb" in settings:
        _watch_private_pools(runtime, torch)


def _take_over_fraction(runtime: Runtime, torch: Any, is_preset: bool) -> None:
    """Past its fraction PyTorch fails without asking the driver, so nothing could overflow."""
    set_own = torch._C._cuda_setMemoryFraction
    get_own = getattr(torch._C, "_cuda_getMemoryFraction", None)
    fractions: dict[int, float] = {}

    def set_fraction(fraction: float, device: int) -> None:
        # Even 1.0 would be a limit under cudaMallocAsync, which has none to begin with.
        if get_own and get_own(device) < 1:
            set_own(1.0, device)
        fractions[device] = fraction
        runtime.limit_torch(device, fraction)

    torch._C._cuda_setMemoryFraction = set_fraction
    if not get_own:
        return
    torch._C._cuda_getMemoryFraction = lambda device: fractions.get(device, get_own(device))

    def take_presets() -> None:
        for device in range(torch._C._cuda_getDeviceCount()):
            set_fraction(min(get_own(device), 1.0), device)

    if is_preset:
        torch.cuda._lazy_call(take_presets)


def _watch_private_pools(runtime: Runtime, torch: Any) -> None:
    def noting(begin: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(begin)
        def noted(*arguments: Any) -> Any:
            runtime.set_private_pools(True)
            return begin(*arguments)

        return noted

    for module in (torch._C, torch.cuda.memory):
        for name, function in list(vars(module).items()):
            if name.startswith("_cuda_beginAllocate"):
                setattr(module, name, noting(function))
    runtime.set_private_pools(False)
