"""Runs commands under the built program and reads back what it and the kernel report."""

import contextlib
import os
import re
import signal
import subprocess
import tempfile
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build" / "check"
MIB = 1 << 20
SKIPPED = 77  # as in programs/program.h
EXPANDABLE, ASYNCHRONOUS = "expandable_segments:True", "backend:cudaMallocAsync"  # allocators
UNITS = {"B": 1, "KiB": 1 << 10, "MiB": MIB, "GiB": 1 << 30}


def cases(program):
    listing = subprocess.run([BUILD / "programs" / program], capture_output=True, check=True)
    return [(program, name) for name in listing.stdout.decode().split()]


@dataclass
class Result:
    status: int
    stdout: str
    stderr: str
    peak_rss: int = 0
    peak_pss: int = 0

    def size(self, label):
        match = re.search(rf"{label} ([\d.]+) (\w*B)", self.stderr)
        assert match, f"no '{label}' in: {self.stderr}"
        return float(match[1]) * UNITS[match[2]]

    def succeeded(self):
        if self.status == SKIPPED:
            pytest.skip("this kernel or user cannot run it")
        assert self.status == 0, self.stdout + self.stderr
        return self


@dataclass
class Overspill:
    """The product, as one kind of user sees it."""

    prefix: Path
    folder: Path
    wrapper: list = field(default_factory=list)
    variables: dict = field(default_factory=dict)

    def program(self, name):
        return self.prefix / "programs" / name

    def start(self, *arguments, env=None, **options):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("OVERSPILL_")}
        variables = {
            **inherited,
            "OVERSPILL_SPILL_DIR": self.folder,
            **self.variables,
            **(env or {}),
        }
        return subprocess.Popen(
            [*self.wrapper, self.prefix / "bin" / "overspill", *arguments],
            env={name: str(value) for name, value in variables.items()},
            cwd=self.folder,
            start_new_session=True,
            **options,
        )

    def call(self, *arguments, timeout=120, stdin=subprocess.DEVNULL, watch=None, **options):
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            process = self.start(*arguments, stdin=stdin, stdout=out, stderr=err, **options)
            with ending(process, timeout):
                watched = watch(process) if watch else 0
                process.wait()
            out.seek(0)
            err.seek(0)
            return Result(process.returncode, out.read().decode(), err.read().decode(), 0, watched)

    def run(self, *command, ram="64M", disk="1G", flags=(), **options):
        """Also takes the job's peak RSS from the kernel, through a parent that is small itself."""
        peak = self.folder / "peak"
        timed = [*self.wrapper, self.program("peak_rss"), peak]
        launcher = Overspill(self.prefix, self.folder, timed, self.variables)
        result = launcher.call(
            "run", "--ram", ram, "--disk", disk, *flags, "--", *command, **options
        )
        result.peak_rss = int(peak.read_text()) if peak.exists() else 0
        return result

    def run_tree(self, *command, ram, disk="1G", **options):
        """Also samples the summed PSS of the job's processes."""
        flags = ["--ram", ram, "--disk", disk]
        return self.call("run", *flags, "--", *command, watch=peak_pss, **options)

    def case(self, program, name, **options):
        return self.run(self.program(program), name, **options)


def is_running(pid):
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False


def peak_pss(launcher):
    from summed_pss import peak_below  # jobs import this file too, without bench/ on their path

    return peak_below(launcher.pid, lambda: launcher.poll() is None)


def wait_until(condition, timeout=30):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextlib.contextmanager
def ending(process, timeout=120):
    """Kills the process's group after the timeout, or when the block is left."""

    def kill():
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)

    timer = threading.Timer(timeout, kill)
    timer.start()
    try:
        with process:
            try:
                yield process
            finally:
                kill()
    finally:
        timer.cancel()
