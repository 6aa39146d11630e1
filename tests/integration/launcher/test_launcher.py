"""Arguments, refusals, and what passes through the launcher."""

import os
import shutil
import signal
import subprocess
import sys

import pytest
from harness import MIB, Overspill, ending


def assert_refused(overspill, arguments, status, message, **options):
    result = overspill.call("run", *arguments, **options)
    assert (result.status, result.stdout) == (status, "")
    assert message in result.stderr
    assert len(result.stderr.splitlines()) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--ram", "lots"], "bad --ram 'lots': expected a size"),
        (["--ram=1,5G"], "bad --ram '1,5G'"),
        (["--ram", "4"], "sizes need a unit"),
        (["--ram", "\x1b[31m"], "bad --ram '?[31m'"),
        (["--disk", "200%"], "at most 100"),
        (["--ram", "--"], "--ram needs a value"),
        (["--rom", "1G"], "unknown option '--rom'"),
        (["--spill-dir", "missing"], "'missing' as the spill folder: No such file"),
        (["--spill-dir", "/etc/passwd"], "Not a directory"),
        (["--spill-dir", "/dev/shm"], "tmpfs"),
    ],
)
def test_bad_options(overspill, arguments, message):
    assert_refused(overspill, [*arguments, "echo", "ran"], 125, message)


@pytest.mark.parametrize("name", ["RAM", "DISK", "QUIET", "KEEP_GOING", "FAULTS"])
def test_bad_variables(overspill, name):
    variable = f"OVERSPILL_{name}"
    assert_refused(overspill, ["echo", "ran"], 125, variable, env={variable: "nonsense"})


def test_an_ordinary_user_is_told_what_is_out_of_reach(overspill):
    overspill.wrapper = [overspill.program("confine"), "container"]
    assert_refused(overspill, ["--spill-dir", "/usr", "echo"], 125, "Permission denied")
    forced = {"OVERSPILL_FAULTS": "userfaultfd"}
    assert_refused(overspill, ["echo"], 125, "not available here", env=forced)


def test_commands_that_cannot_run(overspill):
    assert_refused(overspill, ["--"], 125, "no command")
    assert_refused(overspill, ["no-such-command"], 127, "command not found")
    assert_refused(overspill, ["/etc/passwd"], 126, "Permission denied")
    assert_refused(overspill, ["/etc"], 126, "Is a directory")
    script = overspill.folder / "script"
    script.touch(0o755)
    script.write_bytes(b"#!/no/python\n")
    assert_refused(overspill, [script], 127, "its interpreter '/no/python'")
    script.write_bytes(b"#!/bin/sh\r\necho\r\n")
    assert_refused(overspill, [script], 127, "Windows line endings")


def test_a_static_program_is_refused(overspill):
    static = overspill.folder / "static"
    subprocess.run(["cc", "-static", "-xc", "-", "-o", static], input=b"int main(){}", check=True)
    assert_refused(overspill, [static], 125, "statically linked")
    script = overspill.folder / "script"
    script.touch(0o755)
    script.write_text(f"#! {static} -x\n")
    assert_refused(overspill, [script], 125, "statically linked")


@pytest.mark.skipif(os.getuid() != 0, reason="needs to give a file to another user")
def test_a_setuid_program_is_refused(overspill):
    program = shutil.copy("/bin/true", overspill.folder)
    os.chown(program, 65534, 65534)
    os.chmod(program, 0o4700)
    assert_refused(overspill, [program], 125, "is setuid")


def test_flags_win_over_variables(overspill):
    variables = {"OVERSPILL_RAM": "1.5 GiB"}
    assert "of 1.50 GiB" in overspill.call("run", "true", env=variables).stderr
    assert "of 100 MiB" in overspill.call("run", "--ram=100m", "true", env=variables).stderr
    assert overspill.call("run", "true", env={"OVERSPILL_QUIET": "1"}).stderr == ""


def test_defaults_need_no_options(overspill):
    result = overspill.call("run", "sh", "-c", "echo --ram", env={"OVERSPILL_SPILL_DIR": ""})
    assert result.succeeded().stdout == "--ram\n"
    assert result.size(" of") > 100 * MIB


def test_an_installation_in_a_path_with_spaces(overspill):
    moved = overspill.folder / "my tools"
    for part in ("bin", "lib", "programs"):
        shutil.copytree(overspill.prefix / part, moved / part)
    result = Overspill(moved, overspill.folder).case("workloads", "half_zeros").succeeded()
    assert result.size("wrote") > 0


def test_streams_and_exit_status(overspill):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    script = "cat; echo problem >&2; exit 7"
    with ending(overspill.start("run", "--quiet", "sh", "-c", script, **pipes)) as job:
        assert job.communicate(b"\0binary\xff") == (b"\0binary\xff", b"problem\n")
        assert job.returncode == 7


@pytest.mark.parametrize("number", [signal.SIGSEGV, signal.SIGKILL, signal.SIGTERM])
def test_death_by_signal(overspill, number):
    assert overspill.call("run", "sh", "-c", f"kill -{number} $$").status == -number


COUNT_SIGNALS = """
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGRTMIN])
print("ready", flush=True)
signal.sigwait([signal.SIGRTMIN])
print("twice" if signal.sigtimedwait([signal.SIGRTMIN], 0.5) else "once")
"""


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_arrives_exactly_once(overspill, send):
    command = ["run", sys.executable, "-c", COUNT_SIGNALS]
    with ending(overspill.start(*command, stdout=subprocess.PIPE, text=True)) as job:
        assert job.stdout.readline() == "ready\n"
        send(job.pid, signal.SIGRTMIN)
        assert job.stdout.read() == "once\n"


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("docker run --gpus all image python train.py", "docker run [OPTIONS] IMAGE overspill run"),
        ("sudo -E /opt/podman exec box run", "podman exec [OPTIONS] CONTAINER overspill run"),
        (
            "env A=1 apptainer exec --nv a.sif python",
            "apptainer exec [OPTIONS] IMAGE overspill run",
        ),
        ("srun -N2 python train.py", "'srun [OPTIONS] overspill run -- COMMAND'"),
        ("sbatch job.sh", "inside the batch script"),
    ],
)
def test_the_wrong_order_is_put_right(overspill, command, advice):
    result = overspill.call("run", "--", *command.split())
    assert result.status == 125
    assert advice in result.stderr


def test_such_names_are_fine_as_arguments(overspill):
    assert overspill.call("run", "echo", "docker", "run").succeeded().stdout == "docker run\n"
