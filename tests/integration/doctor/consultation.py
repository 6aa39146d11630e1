"""Runs the doctor, and finds lines in its answer."""

import json
import re

GRAVITY = ["ok", "warning", "failure"]


class Report:
    """Holds every answer to the rules that all of them share."""

    def __init__(self, result):
        whole = json.loads(result.stdout)
        self.checks, self.status = whole["checks"], result.status
        assert list(whole) == ["status", "checks"]
        assert whole["status"] == max((c["status"] for c in self.checks), key=GRAVITY.index)
        assert result.status == (whole["status"] == "failure")
        assert result.stderr == ""
        for check in self.checks:
            assert list(check) == ["name", "status", "message", "fix"]
            assert bool(check["fix"]) == (check["status"] != "ok")
            assert (check["message"] + (check["fix"] or "")).isprintable()

    def lines(self, name):
        return [
            f"{check['status']}: {check['message']} => {check['fix']}"
            for check in self.checks
            if check["name"] == name
        ]

    def has(self, name, *patterns):
        """The check has just these lines, each as 'status: message => fix'."""
        lines = self.lines(name)
        assert len(lines) == len(patterns), lines
        for line, pattern in zip(lines, patterns):
            assert re.match(pattern, line), line
        return self


def consult(overspill, python=None, disk=False, **variables):
    """Without `disk` the spill folder is missing, which saves the time that its tests take."""
    variables.setdefault("PATH", "/nowhere")
    variables.setdefault("SIM_PIN_LIMIT", 16)  # simulated pinning is slow
    if "LD_LIBRARY_PATH" not in overspill.variables:
        variables.setdefault("CUDA_VISIBLE_DEVICES", "")  # this machine may have a real GPU
    if not disk:
        variables["OVERSPILL_SPILL_DIR"] = "/nowhere"
    arguments = ["--python", python] if python else []
    return Report(overspill.call("doctor", "--json", *arguments, env=variables, timeout=600))
