"""A job started from an interactive shell answers the keyboard as it does without Overspill."""

import os
import signal
import subprocess
import sys

import pytest
from harness import ending
from terminal import on_terminal

JOB = """
import sys, time
data = b"spilled!" * (12 << 20)
try:
    print("ready", flush=True)
    while "busy" in sys.argv:
        time.sleep(0.01)
    if "debug" in sys.argv:
        breakpoint()
    print("got", input().upper(), data.count(b"spilled!"))
except KeyboardInterrupt:
    print("interrupted", data.count(b"spilled!"))
    raise
"""
INTACT = str(12 << 20)


@pytest.fixture
def terminal(each_backend):
    (each_backend.folder / "job.py").write_text(JOB)
    variables = {
        "PATH": f"{each_backend.prefix}/bin:{os.path.dirname(sys.executable)}:/usr/bin:/bin",
        "PS1": "prompt> ",
        "TERM": "dumb",
        "HISTFILE": "",
        "OVERSPILL_RAM": "64M",
        "OVERSPILL_SPILL_DIR": each_backend.folder,
        **each_backend.variables,
    }
    with on_terminal(["bash", "--norc", "-i"], variables, each_backend.folder) as terminal:
        terminal.type("", "prompt> ")
        yield terminal


def test_ctrl_c(terminal):
    terminal.type("overspill run python job.py busy\n", "ready")
    terminal.type("\x03", f"interrupted {INTACT}")
    terminal.type("", "prompt> ")
    terminal.type("echo status $?\n", "status 130")


def test_ctrl_z_then_bg_and_fg(terminal):
    terminal.type("set -b; overspill run python job.py\n", "ready")
    terminal.type("\x1a", "Stopped")
    terminal.type("bg\n", "Stopped")  # as it reads from the terminal
    terminal.type("fg\n", "job.py")
    terminal.type("on\n", f"got ON {INTACT}")
    terminal.type("", "prompt> ")
    terminal.type("echo status $?\n", "status 0")


def test_pdb(terminal):
    terminal.type("overspill run python job.py debug\n", "(Pdb) ")
    terminal.type("p data[:16].upper()\n", "SPILLED!SPILLED!")
    terminal.type("", "(Pdb) ")
    terminal.type("continue\non\n", f"got ON {INTACT}")


CHECKPOINT_ON_SIGTERM = """
import signal, sys, time
data = b"spilled!" * (12 << 20)
def save(*_):
    with open("checkpoint", "wb") as file:
        file.write(data)
    sys.exit(3)
signal.signal(signal.SIGTERM, save)
print("ready", flush=True)
time.sleep(100)
"""


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_schedulers_sigterm_lets_the_job_save(each_backend, send):
    command = ["run", "--ram", "64M", sys.executable, "-c", CHECKPOINT_ON_SIGTERM]
    with ending(each_backend.start(*command, stdout=subprocess.PIPE)) as job:
        job.stdout.readline()
        send(job.pid, signal.SIGTERM)
        assert job.wait() == 3
    assert (each_backend.folder / "checkpoint").read_bytes() == b"spilled!" * (12 << 20)
