"""Runs one job and takes its time and peak memory from the operating system."""

import mmap
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from summed_pss import peak_below

ROOT = Path(__file__).resolve().parent.parent
OVERSPILL = str(ROOT / "build" / "bin" / "overspill")
MIB = 1 << 20
GIB = 1 << 30
UNITS = {"B": 1, "KiB": 1 << 10, "MiB": MIB, "GiB": GIB, "TiB": 1 << 40}
BLOCK_BYTES = 512  # the unit of ru_oublock
LONGEST_RUN_SECONDS = 1200
TIMED_OUT = 124
SETTLING_SECONDS = 3
WARMED_BYTES = 4 * GIB
LINES_SHOWN_OF_A_FAILURE = 30


@dataclass(frozen=True)
class Job:
    command: tuple[str, ...]
    start_up: tuple[str, ...]  # loads the framework and does nothing else
    variables: dict[str, str] = field(default_factory=dict)
    folder: Path = Path()
    # For a job that prints no digest: a command that does so afterwards, from these files.
    digester: tuple[str, ...] = ()
    output: str = ""  # inside `folder`; emptied before each run
    sums_pss: bool = False  # its peak is of all its processes, sampled, and not the largest's RSS


@dataclass(frozen=True)
class Setup:
    """One way to run a job."""

    name: str
    prefix: tuple[str, ...] = ()
    variables: dict[str, str] = field(default_factory=dict)
    wrapper: tuple[str, ...] = ()  # goes between the interpreter and the script
    arguments: tuple[str, ...] = ()

    def command_for(self, job: Job) -> list[str]:
        program, *arguments = job.command
        return [*self.prefix, program, *self.wrapper, *arguments, *self.arguments]


@dataclass(frozen=True)
class Usage:
    output: str
    seconds: float
    cpu_seconds: float
    peak: int
    written: float


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu_seconds: float
    peak: int
    digest: str
    written: float
    waited: float
    written_by_step: list[float]


class RunFailed(SystemExit):
    """Ends the benchmark with the job's last words, unless it is caught."""


def size_option(size: int) -> str:
    return f"{size // MIB}M" if size % GIB else f"{size // GIB}G"


def available_backends() -> list[str]:
    probe = [OVERSPILL, "run", "--quiet", "/bin/true"]
    if subprocess.run(probe, env={"OVERSPILL_FAULTS": "userfaultfd"}).returncode == 0:
        return ["signal", "userfaultfd"]
    return ["signal"]


def under_overspill(name: str, *options: str, **variables: str) -> Setup:
    return Setup(name, (OVERSPILL, "run", "--disk", "16G", *options, "--"), variables)


def importing(python: str, modules: str) -> tuple[str, ...]:
    """Leaves at once, since an orderly exit touches much code that starting does not need."""
    return (python, "-c", f"import os, {modules}; os._exit(0)")


def example(name: str, *arguments: str) -> Job:
    return Job(
        (sys.executable, str(ROOT / "examples" / name), *arguments),
        start_up=importing(sys.executable, "torchvision, skimage"),
    )


def shell_line(setup: Setup, job: Job) -> str:
    """What `measure` runs, for pasting into a shell."""
    variables = [f"{name}={value}" for name, value in {**job.variables, **setup.variables}.items()]
    commands = [["cd", str(job.folder.resolve())], ["env", *variables, *setup.command_for(job)]]
    if job.digester:
        commands.append(list(job.digester))
    return f"({' && '.join(map(shlex.join, commands))})"


def execute(
    command: list[str],
    folder: Path,
    variables: dict[str, str],
    longest: int = LONGEST_RUN_SECONDS,
    show_output: bool = False,
    sums_pss: bool = False,
) -> Usage:
    lines = []
    ended = threading.Event()
    with tempfile.TemporaryFile("w+", errors="replace") as errors, ThreadPoolExecutor() as pool:
        start = time.perf_counter()
        with subprocess.Popen(
            ["timeout", "--foreground", "--kill-after=20", str(longest), *command],
            cwd=folder,
            env={**os.environ, **variables},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT if show_output else errors,
            errors="replace",
        ) as process:
            pss = pool.submit(peak_below, process.pid, lambda: sums_pss and not ended.is_set())
            try:
                for line in process.stdout or ():
                    lines.append(line)
                    if show_output:
                        print(f"  {line}", end="", flush=True)
            finally:
                ended.set()
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        errors.seek(0)
        lines += errors.readlines()

    if code := os.waitstatus_to_exitcode(status):
        cause = f"no end after {longest} s" if code == TIMED_OUT else f"exit status {code}"
        last_words = "".join(lines[-LINES_SHOWN_OF_A_FAILURE:])
        raise RunFailed(f"{cause}: {shlex.join(command)}\n{last_words}")
    cpu_seconds = usage.ru_utime + usage.ru_stime
    written = usage.ru_oublock * BLOCK_BYTES
    peak = pss.result() if sums_pss else usage.ru_maxrss * 1024
    return Usage("".join(lines), seconds, cpu_seconds, peak, written)


def start_up(job: Job) -> Usage:
    return execute(list(job.start_up), job.folder, job.variables)


def prepare(job: Job) -> None:
    """The next run must not pay for the last one's dropped library pages, or its file's removal."""
    if job.output:
        shutil.rmtree(job.folder / job.output, ignore_errors=True)
        (job.folder / job.output).mkdir()
    os.sync()
    time.sleep(SETTLING_SECONDS)
    start_up(job)
    # A virtual machine's host takes free pages away, and the first touch of one then costs a short
    # job more than its work. That would flatter a run in a small budget.
    if job.sums_pss:
        mmap.mmap(-1, WARMED_BYTES, mmap.MAP_PRIVATE | mmap.MAP_POPULATE).close()


def measure(
    setup: Setup, job: Job, longest: int = LONGEST_RUN_SECONDS, show_output: bool = False
) -> Run:
    prepare(job)
    variables = {**job.variables, **setup.variables}
    usage = execute(
        setup.command_for(job), job.folder, variables, longest, show_output, job.sums_pss
    )
    output = usage.output
    if job.digester:
        output += execute(list(job.digester), job.folder, job.variables).output

    digest = re.search(r"^digest (\w+)", output, re.MULTILINE)
    if not digest:
        raise RunFailed(f"{setup.name} printed no digest:\n{output}")
    summary = re.search(r"wrote ([\d.]+) (\w+), .* waited ([\d.]+) s", output)
    steps = re.findall(r"^step \d+ .* wrote ([\d.]+) GiB", output, re.MULTILINE)
    return Run(
        usage.seconds,
        usage.cpu_seconds,
        usage.peak,
        digest[1],
        written=float(summary[1]) * UNITS[summary[2]] if summary else usage.written,
        waited=float(summary[3]) if summary else 0,
        written_by_step=[float(gib) * GIB for gib in steps],
    )


def print_table(rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows)]
    for first, *rest in rows:
        cells = [cell.rjust(width) for cell, width in zip(rest, widths[1:])]
        print("  ".join([first.ljust(widths[0]), *cells]), flush=True)
