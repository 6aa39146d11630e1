"""For `overspill verify`: writes a digest of each tensor that a PyTorch job's steps produce.

src/tools/verify/digests.h has the format. The hash is Python's, so that no code of Overspill's
vouches for itself.
"""

from __future__ import annotations

import ctypes
import dataclasses
import hashlib
import multiprocessing
import os
import sys
import threading
import time
import weakref
from collections.abc import Iterator, Mapping
from typing import Any

from overspill import _labels

UNREAD = "unread"


def follow(torch: Any, request: str) -> None:
    steps, path = request.split(":", 1)
    digests = Digests(torch, int(steps), path)
    modules = torch.nn.modules.module
    try:
        modules.register_module_forward_hook(digests.after_call, always_call=True)
    except (TypeError, AttributeError):  # before PyTorch 2.1, which leaves the standard output
        return
    modules.register_module_forward_pre_hook(digests.before_call)
    sys.modules["torch.optim.optimizer"].register_optimizer_step_post_hook(digests.after_step)
    add_group = torch.optim.Optimizer.add_param_group

    def add_param_group(optimizer: Any, *arguments: Any, **keywords: Any) -> Any:
        digests.has_optimizer = True
        digests.announce()
        return add_group(optimizer, *arguments, **keywords)

    torch.optim.Optimizer.add_param_group = add_param_group


def _parts(torch: Any, name: str, value: Any, with_numbers: bool) -> Iterator[tuple[str, Any]]:
    if isinstance(value, torch.Tensor) or (with_numbers and isinstance(value, (int, float))):
        yield name, value
    elif isinstance(value, (Mapping, list, tuple)):
        for key, part in value.items() if isinstance(value, Mapping) else enumerate(value):
            shown = repr(key) if isinstance(key, (str, int)) else "..."
            yield from _parts(torch, f"{name}[{shown}]", part, with_numbers)
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        for field in dataclasses.fields(value):
            yield from _parts(torch, f"{name}.{field.name}", getattr(value, field.name, 0), False)


def _digest(torch: Any, value: Any) -> str:
    if not isinstance(value, torch.Tensor):
        return repr(value)
    try:
        tensor = getattr(value, "_local_tensor", value).detach().cpu()
        if tensor.layout != torch.strided:
            tensor = tensor.to_sparse().coalesce()
            return _digest(torch, tensor.indices()) + _digest(torch, tensor.values())
        tensor = tensor.int_repr() if tensor.is_quantized else tensor
        tensor = tensor.resolve_conj().resolve_neg().contiguous()
        address, size = tensor.data_ptr(), tensor.numel() * tensor.element_size()
        if size and not address:  # a wrapper round other tensors
            return UNREAD
        digest = hashlib.sha256(f"{tensor.dtype} {tuple(tensor.shape)}".encode())
        digest.update((ctypes.c_char * size).from_address(address) if size else b"")
        return digest.hexdigest()[:32]
    except Exception:  # such as one that torch.func has wrapped
        return UNREAD


class Digests:
    """A step is an optimizer's; or in a job that has none, a call of the model called most."""

    def __init__(self, torch: Any, steps: int, path: str) -> None:
        self.torch, self.last_step, self.path = torch, steps, path
        self.is_compiling = _labels.compilation_test(torch)
        self.step = 1
        self.has_optimizer = False
        self.announced_by = 0  # a process id, as a fork inherits this
        self.depth = 0
        self.models: dict[int, Any] = {}  # that this step has called
        self.calls: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()

    def _is_watched(self) -> bool:
        """Loader workers and other threads run in no fixed order."""
        return (
            not self.is_compiling()
            and threading.current_thread() is threading.main_thread()
            and self.torch.utils.data.get_worker_info() is None
        )

    def announce(self) -> None:
        """So that the job is not ended when a quicker process has made all its steps."""
        if self.announced_by != os.getpid() and self._is_watched():
            self.announced_by = os.getpid()
            self._append()

    def before_call(self, *_: Any) -> None:
        if self._is_watched():
            self.announce()
            self.depth += 1

    def after_call(self, module: Any, _inputs: Any, output: Any) -> None:
        if not self._is_watched():
            return
        self.depth = max(self.depth - 1, 0)
        # Backward calls modules again where they were checkpointed, and gives up half way.
        if self.depth or self.torch._C._current_graph_task_id() >= 0:
            return
        self._write(_parts(self.torch, f"{type(module).__name__}'s output", output, False))
        self.models[id(module)] = module
        if not self.has_optimizer and next(module.parameters(), None) is not None:
            self.calls[module] = self.calls.get(module, 0) + 1
            if self.calls[module] >= self.step:
                self._end_step(None)

    def after_step(self, optimizer: Any, *_: Any) -> None:
        if self._is_watched():
            self._end_step(optimizer)

    def _state(self, optimizer: Any) -> Iterator[tuple[str, Any]]:
        names: dict[int, str] = {}
        for model in self.models.values():
            for kind, each in (("weight", model.named_parameters), ("buffer", model.named_buffers)):
                for name, tensor in each():
                    if id(tensor) not in names:
                        names[id(tensor)] = f"{type(model).__name__}.{name}"
                        yield f"the {kind} {names[id(tensor)]}", tensor
        groups = optimizer.param_groups if optimizer else []
        for number, weight in enumerate(each for group in groups for each in group["params"]):
            if id(weight) not in names:
                names[id(weight)] = f"number {number}"
                yield f"the optimizer's weight number {number}", weight
            for key, value in _parts(self.torch, "", optimizer.state.get(weight), True):
                yield f"the optimizer's state{key} of {names[id(weight)]}", value

    def _end_step(self, optimizer: Any) -> None:
        self._write(self._state(optimizer))
        self.models.clear()
        if self.step == self.last_step:
            self._append(str(self.step), "", "")
            while True:  # until the launcher ends the job, so that it saves nothing
                time.sleep(60)
        self.step += 1

    def _write(self, parts: Iterator[tuple[str, Any]]) -> None:
        with self.torch.no_grad():
            for name, value in parts:
                self._append(str(self.step), name, _digest(self.torch, value))

    def _append(self, *parts: str) -> None:
        distributed = self.torch.distributed
        if distributed.is_available() and distributed.is_initialized():
            process = f"rank {distributed.get_rank()}"
        else:
            process = multiprocessing.current_process().name.replace("MainProcess", "")
        fields = (" ".join(text.split()) for text in (process, *parts))
        file = os.open(self.path, os.O_WRONLY | os.O_APPEND)
        try:
            os.write(file, ("\t".join(fields) + "\n").encode(errors="replace"))
        finally:
            os.close(file)
