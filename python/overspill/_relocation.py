"""Moves long-lived tensors to host-backed memory, when offloading activations is not enough."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import torch

from overspill import _caches
from overspill._saved import Offloader, is_own_memory, is_plain, ordinary_tensors


def optimizer_state(optimizers: Iterable[Any]) -> Iterator[torch.Tensor]:
    """Read once a step. Other libraries' optimizers may have kept their tensors' addresses."""
    for optimizer in optimizers:
        if type(optimizer).__module__.startswith(("torch.optim", "transformers.")):
            for state in optimizer.state.values():
                yield from (value for value in state.values() if isinstance(value, torch.Tensor))


def frozen_weights(modules: Iterable[torch.nn.Module]) -> Iterator[torch.Tensor]:
    """Read two or three times a step, and never written."""
    for module in modules:
        yield from (weight for weight in module.parameters() if not weight.requires_grad)


def weights_of_standard_layers(modules: Iterable[torch.nn.Module]) -> Iterator[torch.Tensor]:
    """PyTorch's own layers keep no addresses."""
    for module in modules:
        for layer in module.modules():
            if type(layer).__module__.startswith("torch.nn."):
                yield from layer.parameters(recurse=False)


def _can_move(offloader: Offloader, gpu: Any, tensor: torch.Tensor) -> bool:
    if type(tensor) not in (torch.Tensor, torch.nn.Parameter) or tensor.device != gpu.device:
        return False
    if not is_plain(tensor) or tensor.is_inference() or not offloader.is_sole_holder(tensor):
        return False
    storage = tensor.untyped_storage()
    return (
        storage.nbytes() >= offloader.least_bytes
        and is_own_memory(storage)
        and not offloader.runtime.is_relocated(storage.data_ptr())
    )


def _move(offloader: Offloader, gpu: Any, tensor: torch.Tensor) -> bool:
    source = tensor.untyped_storage()
    target = gpu.host_backed_storage(source.nbytes())
    if target is None:
        return False
    torch.cuda.synchronize(gpu.index)  # either may still be in use, on any stream
    target.copy_(source)
    torch.cuda.synchronize(gpu.index)  # the source's memory may be reused on any stream
    offloader.runtime.note_relocation(source.data_ptr(), target.data_ptr())
    tensor.data = tensor.new_empty(0).set_(
        target, tensor.storage_offset(), tensor.shape, tensor.stride()
    )
    return True


def relocate(
    offloader: Offloader,
    groups: Iterable[Iterable[torch.Tensor]],
    wanted: int,
    only_from_card: bool = False,
) -> int:
    """Moves about `wanted` bytes, taking the groups in turn. Returns how many it has moved."""
    gpu: Any = offloader.device

    def is_on_the_card(tensor: torch.Tensor) -> bool:
        return not offloader.runtime.host_bytes(tensor.data_ptr(), 1)

    def holds_host_memory(tensor: torch.Tensor) -> bool:
        storage = tensor.untyped_storage()
        return offloader.runtime.holds_host_memory(storage.data_ptr(), storage.nbytes())

    def candidates() -> Iterator[torch.Tensor]:
        for group in groups:
            movable = [tensor for tensor in group if _can_move(offloader, gpu, tensor)]
            # Until these have gone, the cache hands the rest of their segments to hot tensors.
            yield from (t for t in movable if not only_from_card and holds_host_memory(t))
            yield from filter(is_on_the_card, movable)

    moved = 0
    with ordinary_tensors():
        for tensor in candidates():
            if _can_move(offloader, gpu, tensor):
                if moved >= wanted or not _move(offloader, gpu, tensor):
                    break
                moved += tensor.untyped_storage().nbytes()
    if moved:
        _caches.flush_torch(offloader.runtime, torch)
    return moved
