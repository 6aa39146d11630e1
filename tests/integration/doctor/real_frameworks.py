"""The doctor on real frameworks; `make test-doctor-frameworks` installs them and runs this."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from doctor.consultation import consult
from doctor.outlines import library
from harness import ROOT

FOLDER = Path(os.environ["DOCTOR_FRAMEWORKS"]).resolve()
CURRENT, CLASSIC = FOLDER / "current/bin/python", FOLDER / "classic/bin/python"
SITE = next(FOLDER.glob("current/lib/python*/site-packages"))
CUDA_9 = FOLDER / "cuda-9.2/lib"


def with_libraries(gpu, folder):
    return f"{gpu.variables['LD_LIBRARY_PATH']}:{folder}"


def test_each_finds_the_libraries_that_pip_brought(overspill):
    report = consult(overspill, CURRENT)
    runtime = f"libcudart.so.12 from {SITE}/nvidia/cuda_runtime/lib"
    cudnn = rf"cuDNN 9\.\d+ from {SITE}/nvidia/cudnn/lib"
    report.has("tensorflow", rf"ok: TensorFlow 2.*CUDA 12\.\d+, imports; {runtime}; {cudnn}")
    report.has("jax", rf"ok: JAX .*CUDA 12\.\d+, imports; {runtime}; {cudnn}")
    report.has("cupy", rf"ok: CuPy .*CUDA 12\.\d+, imports; lib\w+.so.12 from {SITE}/nvidia")
    report.has("onnxruntime", r"\w+: ONNX Runtime .*for CUDA 1\d")


def test_an_old_driver(gpu):
    report = consult(gpu, CURRENT, SIM_VERSION=11040)
    for name in ("tensorflow", "jax", "cupy"):
        report.has(name, "failure: .*driver supports only 11.4 => upgrade the driver to 525")


def test_an_old_card(gpu):
    report = consult(gpu, CURRENT, SIM_CAPABILITY=35)
    report.has("tensorflow", r"failure: .*3\.5, but TensorFlow .* only for .*8\.0.* an older CUDA")
    for name in ("jax", "cupy"):
        report.has(name, r"failure: .*3\.5, but .*which needs 5\.0")


def test_an_old_cudnn_on_the_library_path(gpu):
    """TensorFlow's RUNPATH yields to it, while JAX loads its own first."""
    stray = library(gpu.folder / "stray", "libcudnn.so.9", cudnn=(90000, 12040))
    report = consult(gpu, CURRENT, LD_LIBRARY_PATH=with_libraries(gpu, stray.parent))
    report.has("tensorflow", f"failure: .*gets 9.0, from {stray} => take {stray.parent} off")
    report.has("jax", "failure: JAX .* imports, but on the GPU it raised")


def test_tensorflow_1_8_beside_a_later_cuda_9(gpu):
    path = with_libraries(gpu, CUDA_9)
    report = consult(gpu, CLASSIC, LD_LIBRARY_PATH=path, SIM_VERSION=9010, SIM_CAPABILITY=61)
    report.has(
        "tensorflow",
        "failure: TensorFlow 1.8.0 is built for CUDA 9.0 and cannot find libcublas.so.9.0.*"
        f"has CUDA 9.2 in {CUDA_9}.* => install CUDA 9.0 and cuDNN 7",
    )
    report.has(
        "mxnet",
        "failure: MXNet 1.5.0 is built for CUDA 9.2, but the driver supports only 9.1 => .* 396",
        "failure: importing .*undefined symbol: cu",  # it links calls that the simulator lacks
    )


def test_tensorflow_1_8_with_links_to_the_wrong_cuda(gpu):
    for name in ("cublas", "cudart", "cufft", "curand", "cusolver"):
        (gpu.folder / f"lib{name}.so.9.0").symlink_to(CUDA_9 / f"lib{name}.so.9.2")
    library(gpu.folder, "libcudnn.so.7", cudnn=(7005, 9000))
    path = with_libraries(gpu, gpu.folder)
    consult(gpu, CLASSIC, LD_LIBRARY_PATH=path, SIM_CAPABILITY=86).has(
        "tensorflow",
        "warning: .*needs libcublas.so.9.0, but .* is really libcublas.so.9.2",
        "warning: .*8.6, but .* has kernels for .*3.5, 3.7, 5.2, 6.0, 6.1, 7.0; the driver must",
        "failure: importing TensorFlow 1.8.0 raised ImportError: .*version .libcu.*not found",
    )


def test_pytorch_on_an_old_card(gpu):
    consult(gpu, sys.executable, SIM_CAPABILITY=35, SIM_VERSION=99000).has(
        "pytorch", "failure: .*3.5, but PyTorch .* has kernels only for .*8.0"
    )


@pytest.mark.parametrize("module", ["torch", "tensorflow", "jax"])
def test_the_probes_computations_with_the_cpu_for_a_gpu(tmp_path, module):
    source = (ROOT / "python/probe/framework.py").read_text()
    for gpu, cpu in [(".cuda()", ""), ("/gpu:0", "/cpu:0"), ('("gpu")', '("cpu")'), ("(3)", "(1)")]:
        source = source.replace(gpu, cpu)
    (tmp_path / "probe.py").write_text(source)
    python = sys.executable if module == "torch" else CURRENT
    facts = subprocess.check_output([python, tmp_path / "probe.py", "compute", module])
    assert b"\0sum=8.0\0" in facts


def test_our_nvml_declarations():
    include = next(SITE.glob("nvidia/*/include/nvml.h")).parent
    ours = (ROOT / "src/cuda_api/nvml.h").read_text()
    claims = [f"{name} == {value}" for name, value in re.findall(r"(NVML_\w+) = (\d+)", ours)]
    for name, parameters in re.findall(r"^    X\((\w+), (\(.*\))\)", ours, re.MULTILINE):
        claims.append(f"__builtin_types_compatible_p(typeof({name}), nvmlReturn_t {parameters})")
    source = "#define NVML_NO_UNVERSIONED_FUNC_DEFS\n#include <nvml.h>\n#include <stddef.h>\n"
    for body, name in re.findall(r"typedef struct {(.*?)} (\w+);", ours, re.DOTALL):
        source += f"struct our_{name} {{{body}}};\n"
        claims.append(f"sizeof({name}) == sizeof(struct our_{name})")
        for field in re.findall(r"(\w+)[,;]", body):
            claims.append(f"offsetof({name}, {field}) == offsetof(struct our_{name}, {field})")
    assert len(claims) > 20
    source += "".join(f'_Static_assert({claim}, "{claim}");\n' for claim in claims)
    command = ["cc", "-xc", "-fsyntax-only", f"-I{include}", "-"]
    subprocess.run(command, input=source, text=True, check=True)
