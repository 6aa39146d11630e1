"""The doctor on real PyTorch, and on outlines of installations that have gone wrong."""

import contextlib
import importlib.metadata
import os
import random
import re
import select
import shutil
import signal
import subprocess
import sys

import pytest
from doctor.consultation import consult
from doctor.outlines import Environment, library
from harness import ending

CUDA_12 = ["cudart.so.12", "cublas.so.12", "cufft.so.11", "cusolver.so.11", "cusparse.so.12"]
TENSORFLOW_2 = "build_info = dict(is_cuda_build=True, cuda_version='12.3', cudnn_version='8.9')"


@pytest.fixture
def environment(overspill):
    return Environment(overspill.folder)


@pytest.fixture
def without_kernel(gpu):
    """The self-test stops early, as these tests do not look at it."""
    gpu.variables["SIM_FAIL"] = "cuModuleLoadData:1"
    return gpu


def on_path(gpu, *folders):
    return ":".join(map(str, [gpu.variables["LD_LIBRARY_PATH"], *folders]))


def test_real_pytorch(overspill):
    cudnn = [d for d in importlib.metadata.distributions() if d.name.startswith("nvidia-cudnn")]
    if not cudnn:
        pytest.skip("this PyTorch is not a CUDA wheel")
    version = re.match(r"\d+\.\d+", cudnn[0].version)[0]
    folder = os.path.realpath(cudnn[0].locate_file("nvidia/cudnn/lib"))
    consult(overspill, sys.executable).has(
        "pytorch", rf"ok: PyTorch 2.*, for CUDA 1\d\.\d+, .*; cuDNN {version} from {folder}"
    )


def toolkit(folder, release):
    names = ["cublas", "cudart", "cufft", "curand"]
    return [library(folder, f"lib{name}.so.{release}") for name in names]


@pytest.fixture
def classic(without_kernel, environment):
    """TensorFlow 1.8 says only that it is a CUDA build; the rest is in what it links."""
    gpu = without_kernel
    needs = toolkit(gpu.folder / "cuda-9.0/lib64", "9.0")
    toolkit(gpu.folder / "cuda-9.1/lib64", "9.1")
    needs.append(library(gpu.folder / "cudnn", "libcudnn.so.7", cudnn=(7005, 9000)))
    environment.tensorflow("1.8.0", "is_cuda_build = True", needs=needs)
    path = on_path(gpu, gpu.folder / "cuda-9.1/lib64", gpu.folder / "cudnn")
    gpu.variables.update(LD_LIBRARY_PATH=path, SIM_VERSION=9010, SIM_CAPABILITY=61)
    return gpu


def test_tensorflow_1_8_on_cuda_9_1(classic, environment):
    consult(classic, environment.python).has(
        "tensorflow",
        "failure: TensorFlow 1.8.0 is built for CUDA 9.0 and cannot find libcublas.so.9.0, "
        f"libcudart.so.9.0, .*; this machine has CUDA 9.1 in {classic.folder}/cuda-9.1/lib64.* => "
        r"install CUDA 9.0 \(",
    )


def test_the_right_cuda_is_there_but_off_the_path(classic, environment):
    home = classic.folder / "cuda-9.0"
    consult(classic, environment.python, CUDA_HOME=home).has(
        "tensorflow", rf"failure: .* => export LD_LIBRARY_PATH={home}/lib64:\$LD_LIBRARY_PATH$"
    )


def test_links_to_another_version(classic, environment):
    for real in (classic.folder / "cuda-9.1/lib64").glob("*.1"):
        real.with_suffix(".0").symlink_to(real)
    line = consult(classic, environment.python).lines("tensorflow")[0]
    assert re.match("warning: .*needs libcublas.so.9.0, but .* is really libcublas.so.9.1", line)


@pytest.mark.parametrize(
    ("tags", "stray", "line"),
    [
        ("disable", (8200, 12000), r"ok: .*cuDNN 8\.9 from .*/own"),
        ("enable", (8200, 12000), r"warning: .*cuDNN 8\.9 but gets 8\.2, .* => take .*/stray off"),
        ("enable", (8907, 11080), r"warning: .*CUDA 12\.3 but gets a cuDNN for CUDA 11\.8"),
    ],
)
def test_the_cudnn_that_would_really_load(overspill, environment, tags, stray, line):
    """LD_LIBRARY_PATH comes after an RPATH and before a RUNPATH; the loader itself confirms it."""
    for name in CUDA_12:
        library(environment.site / "own", f"lib{name}")
    own = library(environment.site / "own", "libcudnn.so.8", cudnn=(8907, 12020))
    other = library(overspill.folder / "stray", "libcudnn.so.8", cudnn=stray)
    flags = [f"-Wl,--{tags}-new-dtags,-rpath,$ORIGIN/../own"]
    for needs in ([], [own]):
        environment.tensorflow("2.16.1", TENSORFLOW_2, flags=flags, needs=needs)
        consult(overspill, environment.python, LD_LIBRARY_PATH=other.parent).has("tensorflow", line)


def test_a_cudnn_that_has_dropped_the_card(without_kernel, environment):
    own = environment.site / "own"
    for name in CUDA_12:
        library(own, f"lib{name}")
    library(own, "libcudnn.so.9", cudnn=(91200, 12090))
    environment.tensorflow("2.19.0", TENSORFLOW_2.replace("8.9", "9"))
    path = on_path(without_kernel, own)
    report = consult(without_kernel, environment.python, LD_LIBRARY_PATH=path, SIM_CAPABILITY=70)
    report.has("tensorflow", "failure: .*7.0, but .* gets cuDNN 9.12, which needs 7.5")


def test_libraries_that_are_opened_late_matter_only_with_a_gpu(without_kernel, environment):
    environment.tensorflow("2.3.0", TENSORFLOW_2.replace("12.3", "10.1").replace("8.9", "7"))
    missing = "cannot find libcudart.so.10.1, libcublas.so.10, .*libcudnn.so.7.*CUDA 10.1 and cuDNN"
    for visible, status in (("0", "failure"), ("", "warning")):
        report = consult(without_kernel, environment.python, CUDA_VISIBLE_DEVICES=visible)
        report.has("tensorflow", f"{status}: .*{missing}")


@pytest.mark.parametrize(
    ("torch", "driver", "card", "line"),
    [
        (("12.4", "sm_80", "8.0"), 12020, 86, "ok: PyTorch 2.0, for CUDA 12.4, computes on GPU 0"),
        (("12.4", "sm_80", "7.0"), 12040, 86, "failure: .*wrong result on GPU 0: 7.0"),
        (("12.4", "sm_80"), 12020, 86, "failure: .*on the GPU it raised ZeroDivisionError"),
        (("12.4", "sm_80"), 11080, 86, "failure: .*only 11.8 => upgrade the driver to 525"),
        (("10.2", "sm_70"), 10010, 70, "failure: .*only 10.1 => upgrade the driver to 440"),
        (("12.4", "sm_80 sm_90"), 13000, 120, "failure: .*12.0, .*only for 8.0, 9.0 => .*a newer"),
        (("12.4", "sm_86 compute_86"), 13000, 80, "failure: .*only for 8.6 => .*an older"),
        (("12.9", "sm_100a"), 13000, 103, "failure: .*only for 10.0"),
        (("11.8", "sm_80 compute_80", "8.0"), 12000, 90, "warning: .*must compile them anew"),
        (("12.4", "sm_80 compute_80"), 12000, 90, "failure: .*too old to compile them"),
        (("13.0", None), 13000, 70, "failure: .*CUDA 13.0, which needs 7.5"),
        ((None, None), 13000, 90, "warning: .*for the CPU only => to use the GPU"),
    ],
)
def test_the_build_against_driver_and_card(without_kernel, environment, torch, driver, card, line):
    environment.torch(*torch)
    report = consult(without_kernel, environment.python, SIM_VERSION=driver, SIM_CAPABILITY=card)
    report.has("pytorch", line)


@pytest.mark.skipif(not shutil.which("nvcc"), reason="no CUDA toolkit")
def test_architectures_are_read_from_the_kernels(without_kernel, environment):
    folder = without_kernel.folder
    (folder / "kernel.cu").write_text("__global__ void kernel(int *x) { *x = 1; }")
    targets = ["-gencode=arch=compute_86,code=[sm_86,sm_89,compute_86]", "-Xcompiler=-fPIC"]
    subprocess.run(["nvcc", "-c", "kernel.cu", *targets], cwd=folder, check=True)
    library(
        environment.site / "torch/lib",
        "libtorch.so",
        flags=[folder / "kernel.o", "-Wl,--defsym,__dso_handle=0"],
    )
    environment.torch("12.0")
    for card, line in ((80, "failure: .*only for 8.6, 8.9 "), (90, "warning: .*must compile")):
        lines = consult(without_kernel, environment.python, SIM_CAPABILITY=card).lines("pytorch")
        assert re.match(line, lines[0])


def test_frameworks_that_crash_do_not_take_the_others_along(overspill, environment):
    environment.package("torch", "import ctypes; ctypes.string_at(0)")
    environment.package("tensorflow", "import os; os.kill(os.getpid(), 4)")
    environment.package("jax", r"raise ValueError('\033[31m\0 \udcff \"é\"\n\nadvice')")
    environment.package("cupy", "import os; os.write(2, b'noise\\n' * 99999 + b'bye'); os._exit(3)")
    environment.package("caffe", "raise ImportError('libcuda.so.1: cannot open shared object')")
    environment.package("mxnet", "import os; os.close(3); print('hello')")
    (environment.site / "onnxruntime").mkdir()
    report = consult(overspill, environment.python)
    report.has("pytorch", r"failure: importing PyTorch crashed \(Segmentation fault\)")
    report.has("tensorflow", "failure: .*Illegal instruction.* => .*AVX")
    report.has("jax", r'failure: importing JAX raised ValueError: \?\[31m  \? "é" =>')
    report.has("cupy", "failure: importing CuPy ended with status 3: bye =>")
    report.has("caffe", "failure: .* => this build cannot start without NVIDIA's driver")
    report.has("mxnet", "ok: MXNet imports").has("onnxruntime")


def test_imports_that_the_loader_refuses(overspill, environment):
    environment.package("caffe", "import ctypes; ctypes.CDLL('libopencv_none.so.4')")
    environment.package("torch", "raise ImportError('libcusparse.so.12: undefined symbol: link')")
    report = consult(overspill, environment.python, LD_LIBRARY_PATH=overspill.folder)
    report.has("caffe", "failure: .*libopencv_none.so.4.* => install that library")
    report.has("pytorch", "failure: .* => .*try without LD_LIBRARY_PATH")


def test_damaged_libraries(overspill, environment):
    whole = library(
        overspill.folder, "libx.so", needs=toolkit(overspill.folder, "9.0")
    ).read_bytes()
    environment.torch("9.0")
    folder = environment.site / "torch/lib"
    folder.mkdir()
    os.mkfifo(folder / "libtorch.so")
    chance = random.Random(1)
    for number in range(300):
        damaged = bytearray(whole[: chance.choice([len(whole), chance.randrange(1, len(whole))])])
        for _ in range(40):
            damaged[chance.randrange(-min(1200, len(damaged)), len(damaged))] = chance.getrandbits(
                8
            )
        (folder / f"libtorch_cuda{number}.so").write_bytes(damaged)
    consult(overspill, environment.python).has("pytorch", "warning: .*cannot find libcu")


@contextlib.contextmanager
def hanging_import(environment):
    """Gives a pipe that the framework and a child of its own keep open while they live."""
    fifo = environment.site / "alive"
    os.mkfifo(fifo)
    with open(os.open(fifo, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as alive:
        code = f"import os, time\nfd = os.open({str(fifo)!r}, os.O_WRONLY)\n"
        environment.package("torch", code + "os.fork() or os.write(fd, b'!')\ntime.sleep(300)")
        yield alive
        alive.read(1)
        assert select.select([alive], [], [], 60)[0] and alive.read(1) == b""


def test_an_import_that_hangs(overspill, environment):
    with hanging_import(environment):
        report = consult(overspill, environment.python, _OVERSPILL_PATIENCE=3)
    report.has("pytorch", "failure: importing PyTorch gave no answer in 3 s")


def test_ending_the_doctor_ends_the_import(overspill, environment):
    arguments = ["doctor", "--python", environment.python]
    options = {"env": {"OVERSPILL_SPILL_DIR": "/nowhere"}, "stdout": subprocess.DEVNULL}
    with hanging_import(environment) as alive:
        doctor = overspill.start(*arguments, **options)
        with ending(doctor):
            assert select.select([alive], [], [], 60)[0]
            doctor.terminate()
            assert doctor.wait() == -signal.SIGTERM


def test_the_python_on_the_path(overspill, environment):
    environment.python.rename(overspill.folder / "python3")
    environment.python.symlink_to("/bin/false")
    report = consult(overspill, PATH=overspill.folder)
    report.has("python", r"warning: 3\..*has none of PyTorch, TensorFlow")
    consult(overspill, environment.python).has("python", "failure: .*does not work as a Python")
