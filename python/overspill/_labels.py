"""Lets the runtime tell which line, module and phase an allocation comes from.

The runtime reads Python's frames by itself, so nothing here runs in a forward or a backward pass.
"""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import functools
import os
import sys
import weakref
from typing import Any

from overspill._native import Runtime

STANDARD_FOLDER, OWN_FOLDER, TORCH_FOLDER = range(3)


def _know_folder(runtime: Runtime, which: int, file: str, levels_up: int = 1) -> None:
    for _ in range(levels_up):
        file = os.path.dirname(file)
    runtime.know_folder(which, os.fsencode(os.path.join(file, "")))


def _show_frames(runtime: Runtime) -> None:
    """Three frames with known contents, as struct frame_sample has them."""

    def inner() -> None:
        frames = list(map(sys._getframe, range(3)))
        code = frames[1].f_code
        known = (marker, code.co_filename, code.co_name, type(code))
        words = [id(frame.f_code) for frame in frames] + [frame.f_lasti for frame in frames]
        frames.clear()  # or this frame would hold itself
        runtime.learn_frames((ctypes.c_uint64 * 10)(*words, *map(id, known)))

    def middle(argument: object) -> None:
        assert argument is marker
        inner()

    marker = object()
    middle(marker)


@functools.lru_cache(maxsize=None)
def follow_python(runtime: Runtime) -> None:
    _know_folder(runtime, STANDARD_FOLDER, contextlib.contextmanager.__code__.co_filename)
    _know_folder(runtime, OWN_FOLDER, __file__, levels_up=2)
    atexit.register(runtime.finish_labels)
    _show_frames(runtime)
    (lambda: _show_frames(runtime))()  # confirms it, from another depth


def follow_torch(runtime: Runtime, torch: Any) -> None:
    _know_folder(runtime, TORCH_FOLDER, torch.__file__)
    call = torch.nn.Module.__call__.__code__
    runtime.follow_torch(None if "self" in call.co_cellvars else id(call))
    is_compiling = getattr(getattr(torch, "compiler", None), "is_compiling", None)
    is_compiling = is_compiling or torch._utils.is_compiling
    _follow_optimizers(runtime, torch, is_compiling)
    if runtime.is_recording():
        _follow_names(runtime, torch, is_compiling)


def _note_if_mapped(runtime: Runtime, torch: Any, weight: Any) -> None:
    if type(weight) is torch.nn.Parameter and weight.device.type == "cpu":
        with contextlib.suppress(RuntimeError):  # it has no storage
            runtime.note_if_mapped(weight.data_ptr(), weight.numel() * weight.element_size())


def _follow_optimizers(runtime: Runtime, torch: Any, is_compiling: Any) -> None:
    seen: weakref.WeakSet[Any] = weakref.WeakSet()

    def tag(tensor: Any, is_weight: bool) -> None:
        if type(tensor) in (torch.Tensor, torch.nn.Parameter):
            with contextlib.suppress(RuntimeError):  # it has no storage
                start = tensor.data_ptr() - tensor.storage_offset() * tensor.element_size()
                runtime.tag(start, is_weight)

    def after_step(optimizer: Any, *_: Any) -> None:
        if is_compiling() or optimizer in seen:
            return
        seen.add(optimizer)
        with contextlib.suppress(Exception):  # whatever it is, a label is not worth the job
            for group in optimizer.param_groups:
                for weight in group["params"]:
                    tag(weight, True)
                    _note_if_mapped(runtime, torch, weight)
            for state in optimizer.state.values():
                for value in state.values() if isinstance(state, dict) else ():
                    tag(value, False)

    sys.modules["torch.optim.optimizer"].register_optimizer_step_post_hook(after_step)


def _follow_names(runtime: Runtime, torch: Any, is_compiling: Any) -> None:
    named: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()

    def name(parent: Any, attribute: str, module: Any) -> None:
        runtime.name_module(
            id(module), id(type(module)), id(parent), ascii(attribute)[1:-1].encode()
        )
        named[id(module)] = module
        # A deep copy's parts have never been registered.
        for key, child in list(module._modules.items()):
            if child is not None and id(child) not in named:
                name(module, key, child)

    def on_registration(parent: Any, attribute: str, module: Any) -> None:
        if not is_compiling():
            with contextlib.suppress(Exception):
                name(parent, attribute, module)

    def on_weight(_parent: Any, _attribute: str, weight: Any) -> None:
        if not is_compiling():
            _note_if_mapped(runtime, torch, weight)

    torch.nn.modules.module.register_module_module_registration_hook(on_registration)
    torch.nn.modules.module.register_module_parameter_registration_hook(on_weight)
