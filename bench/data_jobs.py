"""Jobs whose memory does not come from malloc, for host.py. Their times are CPU times."""

from __future__ import annotations

import sys
from dataclasses import replace

from compare import Comparison, Row, plain
from measure import (
    MIB,
    Job,
    Setup,
    available_backends,
    execute,
    importing,
    measure,
    size_option,
    under_overspill,
)
from workloads import FILES, FOLDER

FITTING = {"plain": 1.02}
MOUNT_SHM = 'mount -t tmpfs -o size=$0 none /dev/shm && exec "$@"'

# The script, what it imports, its budget in bytes or as a part of the plain peak, and its target.
JOBS: dict[str, tuple[str, str, float, dict[str, float]]] = {
    "pandas": ("tables.py pandas", "pandas, pyarrow.parquet", 1 / 3, {"plain": 1.5}),
    "polars": ("tables.py polars", "polars", 1 / 3, {"plain": 1.5}),
    "datasets": ("tables.py datasets", "datasets", 1 / 3, {"plain": 1.5}),
    "fine-tune": ("fine_tune.py", "torch, transformers", 560 * MIB, {"plain": 1.5}),
    "small-objects": ("small_objects.py", "sys", 1 / 2, {}),
    "small-objects-forked": ("small_objects.py 4", "sys", 1 / 2, {}),
}
NAMES = [*JOBS, "loader"]


def job_of(script: str, imports: str) -> Job:
    name, *arguments = script.split()
    command = (sys.executable, str(FILES / name), *arguments)
    return Job(command, importing(sys.executable, imports), folder=FOLDER, sums_pss=True)


def on_each_backend(name: str, *options: str) -> list[Setup]:
    return [
        under_overspill(f"{name} {backend}", *options, OVERSPILL_FAULTS=backend)
        for backend in available_backends()
    ]


def fitting_rows() -> list[Row]:
    return [Row(s, 0, FITTING, may_write=False, may_grow=False) for s in on_each_backend("fits")]


def with_shm(size: str, setup: Setup) -> Setup:
    """In a mount namespace of its own. Only root keeps its rights in that, for userfaultfd."""
    user = () if "userfaultfd" in available_backends() else ("--map-root-user",)
    prefix = ("unshare", *user, "--mount", "sh", "-c", MOUNT_SHM, size, *setup.prefix)
    return replace(setup, prefix=prefix)


def loader() -> Comparison:
    rows = [Row(with_shm("64M", setup), 0, {"plain": 1.2}) for setup in on_each_backend("64M shm")]
    rows = [plain(), *rows, *fitting_rows()]
    return Comparison("loader.py", job_of("loader.py", "torch"), rows, compares_cpu=True)


def comparison_of(name: str) -> Comparison:
    FOLDER.mkdir(parents=True, exist_ok=True)
    if name == "loader":
        return loader()
    script, imports, ram, most_time = JOBS[name]
    if script.startswith("tables.py"):
        execute([sys.executable, str(FILES / "tables.py"), "make"], FOLDER, {})
    job = job_of(script, imports)
    peak = measure(plain().setup, job).peak  # this run also downloads, and fills the page cache
    budget = int(ram if ram > 1 else ram * peak) // MIB * MIB
    setups = on_each_backend(size_option(budget), "--ram", size_option(budget))
    rows = [plain(), *(Row(setup, budget, most_time) for setup in setups), *fitting_rows()]
    return Comparison(script, job, rows, compares_cpu=True)
