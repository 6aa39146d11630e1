"""Runs one job and takes its time and peak memory from the operating system."""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
OVERSPILL = str(ROOT / "build" / "bin" / "overspill")
GIB = 1 << 30
UNITS = {"B": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": GIB, "TiB": 1 << 40}
LONGEST_RUN_SECONDS = 1200
SETTLING_SECONDS = 3


@dataclass(frozen=True)
class Setup:
    """One way to run a job."""

    name: str
    prefix: tuple[str, ...] = ()
    variables: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Run:
    seconds: float
    peak: int
    digest: str
    written: float
    waited: float


def under_overspill(name: str, *options: str, **variables: str) -> Setup:
    return Setup(name, (OVERSPILL, "run", "--disk", "16G", *options, "--"), variables)


def example(name: str, *arguments: str) -> list[str]:
    return [sys.executable, str(ROOT / "examples" / name), *arguments]


def warm_caches() -> None:
    """The next run must not pay for the last one's dropped library pages, or its file's removal."""
    os.sync()
    time.sleep(SETTLING_SECONDS)
    subprocess.run([sys.executable, "-c", "import torchvision, skimage"], check=True)


def measure(setup: Setup, command: list[str], show_output: bool = False) -> Run:
    warm_caches()
    lines = []
    with tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        with subprocess.Popen(
            ["timeout", "--foreground", str(LONGEST_RUN_SECONDS), *setup.prefix, *command],
            env={**os.environ, **setup.variables},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT if show_output else errors,
            text=True,
        ) as process:
            for line in process.stdout or ():
                lines.append(line)
                if show_output:
                    print(f"  {line}", end="", flush=True)
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        errors.seek(0)
        output = "".join(lines) + errors.read()

    digest = re.search(r"^digest (\w+)", output, re.MULTILINE)
    if status != 0 or not digest:
        raise SystemExit(f"{setup.name} failed:\n{output}")
    summary = re.search(r"wrote ([\d.]+) (\w+), .* waited ([\d.]+) s", output)
    written = float(summary[1]) * UNITS[summary[2]] if summary else 0
    return Run(
        seconds, usage.ru_maxrss * 1024, digest[1], written, float(summary[3]) if summary else 0
    )


def median_ratio(runs: list[Run], baselines: list[Run]) -> float:
    """Each run against the baseline of its own round, as a shared machine's speed drifts."""
    return statistics.median(run.seconds / base.seconds for run, base in zip(runs, baselines))


def print_table(rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows)]
    for first, *rest in rows:
        cells = [cell.rjust(width) for cell, width in zip(rest, widths[1:])]
        print("  ".join([first.ljust(widths[0]), *cells]), flush=True)
