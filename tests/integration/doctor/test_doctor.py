"""The doctor's own behaviour, and its checks of the machine and of the simulated GPUs."""

import contextlib
import os
import pty
import re
import shutil
import subprocess

import pytest
from doctor.consultation import consult
from harness import ROOT, ending

QUICK = {"PATH": "/nowhere", "OVERSPILL_SPILL_DIR": "/nowhere"}


def test_a_machine_with_no_gpu_and_no_python(everywhere):
    report = consult(everywhere, disk=True)
    assert report.status == 0
    backend = everywhere.variables.get("OVERSPILL_FAULTS", "signal")
    report.has("paging", rf"ok: the {backend} back end works: \d+ MiB went to the disk")
    report.has("spill-dir", rf"\w+: {everywhere.folder} \(\w+.* free; writes [1-9].*, reads [1-9]")
    report.has("driver", "warning").has("python", "warning: there is none").has("overflow")
    report.has("ram", r"\w+: .* available of").has("shm", r"\w+: ").has("pinning", r"\w+: ulimit")
    assert list(everywhere.folder.iterdir()) == []


@pytest.mark.parametrize(
    ("limit", "name", "line"),
    [
        ("-v 4000000", "paging", "failure: .*address space is limited.* => ulimit -v"),
        ("-f 1024", "spill-dir", "failure: .*File too large => .*ulimit -f"),
    ],
)
def test_limits_that_prevent_spilling(overspill, limit, name, line):
    overspill.wrapper = ["/bin/sh", "-c", f'ulimit {limit}; exec "$@"', "sh"]
    consult(overspill, disk=True).has(name, line)


def test_a_spill_folder_in_ram(overspill):
    report = consult(overspill, disk=True, OVERSPILL_SPILL_DIR="/dev/shm")
    report.has("spill-dir", "failure: cannot spill to /dev/shm: it is kept in RAM").has("paging")


def test_a_forced_back_end_that_does_not_work(overspill):
    overspill.wrapper = [overspill.program("confine"), "container"]
    consult(overspill, disk=True, OVERSPILL_FAULTS="userfaultfd").has(
        "paging", "failure: .*not available here.* => set OVERSPILL_FAULTS=signal, which works"
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--pyth"], "unknown option '--pyth'"),
        (["train.py"], "unexpected argument 'train.py'"),
        (["--python", "--json"], "--python needs a value"),
        (["--python=/no/python"], "cannot run --python '/no/python': No such file"),
    ],
)
def test_bad_arguments(overspill, arguments, cause):
    result = overspill.call("doctor", *arguments)
    assert (result.status, result.stdout) == (125, "")
    assert cause in result.stderr


def on_a_terminal(overspill, **variables):
    ours, theirs = pty.openpty()
    with ending(overspill.start("doctor", stdout=theirs, env={**QUICK, **variables})):
        os.close(theirs)
        text = b""
        with open(ours, "rb", buffering=0) as screen, contextlib.suppress(OSError):
            while chunk := screen.read(4096):
                text += chunk
    return text.decode()


def test_colour_only_on_a_terminal(overspill, monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert "\033[31mfailure" in on_a_terminal(overspill, TERM="xterm")
    for text in (
        on_a_terminal(overspill, TERM="xterm", NO_COLOR="1"),
        overspill.call("doctor", env={**QUICK, "OVERSPILL_SPILL_DIR": "/no\033[2J"}).stdout,
    ):
        assert re.search(r"^failure +spill-dir +cannot spill.*\n +fix: set", text, re.MULTILINE)
        assert re.search(r"\n1 failure, \d warnings\s+$", text)
        assert "\033" not in text


def test_a_healthy_gpu(gpu):
    report = consult(gpu, disk=True, OVERSPILL_GPU="1G", OVERSPILL_OVERFLOW="0")
    assert report.status == 0
    report.has("driver", "ok: 580.65.06, supports CUDA 13.0")
    report.has("gpu", "ok: GPU 0: Simulated GPU, compute capability 9.0, 256 MiB free of 256 MiB")
    report.has("overflow", "ok: GPU 0: a kernel computed correctly on 6 MiB in RAM and 2 MiB on")


@pytest.mark.parametrize(
    ("variables", "line"),
    [
        ({"SIM_HOST_VMM": "none"}, "ok: .*8 MiB in RAM and 0 B on the device"),
        ({"SIM_LOSE_WRITES": 1}, r"failure: .*got \d+ of \d+ results wrong.* => .*--overflow 0"),
        ({"SIM_FAIL": "cuLaunchKernel:2"}, "failure: .*cuLaunchKernel gives CUDA_ERROR_UNKNOWN"),
        ({"SIM_FAIL": "cuDevicePrimaryCtxRetain:1", "SIM_ERROR": 46}, "failure: .*compute mode"),
        ({"SIM_CRASH": "cuModuleLoadData"}, r"failure: .*test job crashed \(Aborted\)"),
    ],
)
def test_the_self_test(gpu, variables, line):
    consult(gpu, **variables).has("overflow", line)


def test_a_driver_that_pins_little(gpu):
    consult(gpu, SIM_PIN_LIMIT=70).has("pinning", "warning: the driver pinned 64 MiB of")
    report = consult(gpu, SIM_PIN_LIMIT=2)
    report.has("pinning", "warning: the driver pinned 0 B of")
    report.has("overflow", "failure: .*cuMemAlloc_v2 gives CUDA_ERROR_OUT_OF_MEMORY")


def test_who_holds_the_memory(gpu):
    holders = "2:7:100:g:/usr/lib/Xorg,2:8:3000:cg:/bin/py\033thon,2:9:5:cu:,1:1:4000::"
    holders += "".join(f",3:{pid}:{pid}:c:worker" for pid in range(200, 206))
    report = consult(
        gpu,
        SIM_DEVICES="8192,8192,8192,8192,8192",
        CUDA_VISIBLE_DEVICES="2,1,3,0",
        SIM_HOLDERS=holders,
    )
    report.has("driver", "ok: .*4 of 5 GPUs visible").has("overflow", "ok: GPU 3")
    report.has(
        "gpu",
        r"warning: GPU 0.*held by py\?thon pid 8 \(2.93 GiB\), Xorg pid 7 \(100 MiB\), pid 9 => "
        ".*CUDA_VISIBLE_DEVICES=0",
        "warning: GPU 1.*4.09 GiB free .* cannot be seen from here => run nvidia-smi",
        "warning: GPU 2.*held by worker pid 205 .* and 2 more",
        "ok: GPU 3",
    )


@pytest.mark.parametrize(
    ("variables", "line"),
    [
        ({"CUDA_VISIBLE_DEVICES": ""}, "warning: CUDA_VISIBLE_DEVICES='' leaves no GPU"),
        ({"SIM_ERROR": 100, "SIM_NVML_ERROR": 9}, r"\w+: .*finds no GPU => load the kernel module"),
        ({"SIM_ERROR": 100}, "failure: .*finds no GPU => check that /dev/nvidia"),
        ({"SIM_ERROR": 999, "SIM_NVML_ERROR": 18}, "failure: .*different versions => reboot"),
        ({"SIM_ERROR": 34}, "failure: .*stub => take the stubs folder off"),
        ({"SIM_CRASH": "cuInit"}, r"failure: the CUDA driver crashed \(Aborted\)"),
        ({"SIM_HANG": "cuInit", "_OVERSPILL_PATIENCE": 1}, "failure: .*gave no answer in 1 s"),
    ],
)
def test_a_driver_that_does_not_start(gpu, monkeypatch, variables, line):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    failing = {"SIM_FAIL": "cuInit:1"} if "SIM_ERROR" in variables else {}
    consult(gpu, **variables, **failing).has("driver", line).has("gpu").has("overflow")


def test_a_damaged_driver(gpu):
    (gpu.folder / "libcuda.so.1").touch()
    consult(gpu, LD_LIBRARY_PATH=gpu.folder).has("driver", "failure: .*not load: .*file too short")


def test_nvml_crashes(gpu):
    report = consult(gpu, SIM_CRASH="nvmlDeviceGetMemoryInfo").has("overflow", "ok")
    report.has("gpu", r"ok: .*9\.0, 256 MiB", "warning: cannot tell who holds .*NVML crashed")


@pytest.mark.skipif(not shutil.which("ptxas"), reason="no CUDA toolkit")
def test_nvidias_assembler_accepts_the_kernel(tmp_path):
    source = (
        '#include "tools/doctor/gpu/kernel.h"\n#include <stdio.h>\nint main() { puts(mix_ptx); }'
    )
    command = ["cc", "-xc", "-", f"-I{ROOT}/src", "-o", tmp_path / "print"]
    subprocess.run(command, input=source, text=True, check=True)
    (tmp_path / "mix.ptx").write_bytes(subprocess.check_output([tmp_path / "print"]))
    subprocess.run(["ptxas", "-arch=sm_75", "mix.ptx", "-o", "mix.cubin"], cwd=tmp_path, check=True)
