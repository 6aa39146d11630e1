"""The memory of a tree of processes, with what they share counted once. The tests use it too."""

from __future__ import annotations

import contextlib
import ctypes
import re
import time
from pathlib import Path
from typing import Callable, Iterable


def descendants(pid: int) -> list[int]:
    """Itself too."""
    found = [pid]
    with contextlib.suppress(OSError):
        for children in list(Path(f"/proc/{pid}/task").glob("*/children")):
            for child in children.read_text().split():
                found += descendants(int(child))
    return found


def summed_pss(pids: Iterable[int]) -> int:
    total = 0
    for pid in pids:
        with contextlib.suppress(OSError):
            rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
            total += sum(int(kib) << 10 for kib in re.findall(r"^Pss: +(\d+)", rollup, re.M))
    return total


def one_for_each_address_space(pids: list[int]) -> list[int]:
    """Between vfork and exec, a child shows all of its parent's memory as its own."""
    syscall, sys_kcmp, kcmp_vm = ctypes.CDLL(None).syscall, 312, 1
    return [
        pid
        for index, pid in enumerate(pids)
        if all(syscall(sys_kcmp, pid, other, kcmp_vm, 0, 0) != 0 for other in pids[:index])
    ]


def peak_below(ancestor: int, is_running: Callable[[], bool]) -> int:
    """The lower of two readings counts, as memory that moves during one can be seen twice."""
    peak = 0
    while is_running():
        pids = one_for_each_address_space(descendants(ancestor)[1:])
        reading = summed_pss(pids)
        if reading > peak:
            peak = max(peak, min(reading, summed_pss(reversed(pids))))
        time.sleep(0.02)
    return peak
