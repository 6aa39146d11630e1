"""Runs commands under the built program and reads back what it and the kernel report."""

import contextlib
import os
import re
import signal
import subprocess
import tempfile
import threading
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build" / "check"
MIB = 1 << 20
UNITS = {"B": 1, "KiB": 1 << 10, "MiB": MIB, "GiB": 1 << 30}


def cases(program):
    listing = subprocess.run([BUILD / "programs" / program], capture_output=True, check=True)
    return [(program, name) for name in listing.stdout.decode().split()]


@dataclass
class Result:
    status: int
    stdout: str
    stderr: str
    peak_rss: int

    def size(self, label):
        match = re.search(rf"{label} ([\d.]+) (\w*B)", self.stderr)
        assert match, f"no '{label}' in: {self.stderr}"
        return float(match[1]) * UNITS[match[2]]

    def succeeded(self):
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

    def call(self, *arguments, timeout=120, stdin=subprocess.DEVNULL, **options):
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            process = self.start(*arguments, stdin=stdin, stdout=out, stderr=err, **options)
            with ending(process, timeout):
                process.wait()
            out.seek(0)
            err.seek(0)
            return Result(process.returncode, out.read().decode(), err.read().decode(), 0)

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

    def case(self, program, name, **options):
        return self.run(self.program(program), name, **options)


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
