"""Records a job, and reads the report."""

import json
import sys

from harness import ROOT

JOBS = ROOT / "tests/support/jobs"


def record(overspill, *command, flags=("--ram", "8G"), **options):
    """Leaves job.rec in the test's folder."""
    return overspill.call("run", "--record", "job.rec", *flags, "--", *command, **options)


def record_job(overspill, script, *arguments, **options):
    return record(overspill, sys.executable, JOBS / script, *arguments, **options).succeeded()


def report(overspill, path="job.rec"):
    return json.loads(overspill.call("report", path, "--json").succeeded().stdout)


def held(memory, **wanted):
    """The bytes at the peak whose kind and origin have these values."""
    return sum(
        holding["bytes"]
        for holding in memory["holdings"]
        if wanted.items() <= {"kind": holding["kind"], **holding["origin"]}.items()
    )
