"""Real CUDA PyTorch on the simulated driver, which `make simulator` builds."""

import fcntl
import hashlib
import json
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from harness import ROOT, Overspill, Result

HERE = Path(__file__).parent
RUN = ROOT / os.environ.get("SIMULATOR", "build/simulator") / "run"
LARGE = "8192,8192"
TIMEOUT = 600


@dataclass
class Run(Result):
    @property
    def digest(self):
        found = re.search(r"^digest (\w+)", self.stdout, re.MULTILINE)
        assert found, self.stderr
        return found[1]

    @property
    def steps(self):
        return [json.loads(line) for line in self.stdout.splitlines() if line.startswith("{")]

    def ran_out(self):
        return self.status == 1 and "torch.OutOfMemoryError" in self.stderr


@dataclass
class Card:
    overspill: Overspill
    digests: Path

    @staticmethod
    def command_for(job):
        """From text such as "jobs.py mlp --steps 3"."""
        script, *arguments = job.split()
        return ["python", HERE / script, *arguments]

    def call(self, *arguments, mib=256, allocator="", **variables):
        """A command of Overspill's."""
        variables = {
            "OVERSPILL_FAULTS": "signal",
            "PYTORCH_CUDA_ALLOC_CONF": allocator,
            **variables,
        }
        there = Overspill(self.overspill.prefix, self.overspill.folder, [RUN, str(mib)], variables)
        return Run(**vars(there.call(*arguments, timeout=TIMEOUT)))

    def run(self, job, *flags, with_adapter=True, **options):
        hiding = [] if with_adapter else ["env", f"PYTHONPATH={RUN.parent / 'site'}"]
        command = [*hiding, *self.command_for(job)]
        return self.call("run", "--disk", "2G", *flags, "--", *command, **options)

    def plain(self, job, mib=256, allocator="", **variables):
        package = self.overspill.prefix / "lib" / "overspill" / "python"
        variables = {"PYTORCH_CUDA_ALLOC_CONF": allocator, "PYTHONPATH": package, **variables}
        done = subprocess.run(
            [RUN, str(mib), *self.command_for(job)],
            env={**os.environ, **{name: str(value) for name, value in variables.items()}},
            cwd=self.overspill.folder,
            capture_output=True,
            text=True,
            timeout=TIMEOUT,
        )
        return Run(done.returncode, done.stdout, done.stderr)

    def large(self, job):
        """The job on cards that hold it, without Overspill. It runs once for all the tests."""
        with (self.digests / hashlib.sha256(job.encode()).hexdigest()).open("a+") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            if not file.seek(0, os.SEEK_END):
                file.write(self.plain(job, LARGE).succeeded().stdout)
            file.seek(0)
            return Run(0, file.read(), "")


@pytest.fixture
def card(overspill, tmp_path_factory, worker_id):
    shared = tmp_path_factory.getbasetemp()
    return Card(overspill, shared if worker_id == "master" else shared.parent)
