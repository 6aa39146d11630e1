"""Our declarations against NVIDIA's headers, and our lookups against its real runtime."""

import re
import subprocess
import sysconfig
from pathlib import Path

import pytest
from harness import ROOT


def find_in_toolkit(name):
    """PyTorch's wheel brings the runtime and its headers along."""
    for root in (Path(sysconfig.get_path("purelib"), "nvidia"), Path("/usr/local/cuda/targets")):
        for path in root.glob(f"*/*/{name}"):
            return path
    return pytest.skip(f"no CUDA toolkit with {name}")


def compile_and_run(folder, source, *flags):
    program = folder / "program"
    command = ["cc", "-xc", "-", f"-I{ROOT}/src", f"-I{ROOT}/tests", *flags, "-o", program]
    subprocess.run(command, input=source, text=True, check=True)
    return subprocess.check_output([program], text=True)


def test_prototypes(tmp_path):
    include = find_in_toolkit("cudaTypedefs.h").parent
    simulator = (ROOT / "tests/simulator/driver/simulator.h").read_text()
    others = re.search(r"#define CUDA_OTHER_CALLS.*?\n//", simulator, re.DOTALL)[0]
    version = int(re.search(r"#define CUDA_VERSION (\d+)", (include / "cuda.h").read_text())[1])
    calls = re.sub(  # without those that are newer than these headers
        r"BOTH_STREAMS\(X, \w+, \w+, (\d+), .*\)",
        lambda call: call[0] if int(call[1]) <= version else "",
        (ROOT / "src/cuda_api/calls.h").read_text(),
    )
    source = f"""
        #define __CUDA_API_VERSION_INTERNAL
        #include <cuda.h>
        #include <cudaTypedefs.h>
        #include <stdio.h>
        {calls.replace("#pragma once", "")}
        {others}
        #define SAME(a, b) __builtin_types_compatible_p(a, b)
        #define X(symbol, name, version, suffix, parameters) printf("%s %d\\n", #symbol, \\
            SAME(CUresult (*) parameters, PFN_##name##_v##version##suffix) && \\
            SAME(CUresult parameters, __typeof__(symbol)));
        int main(void) {{ CUDA_HOOKED_CALLS(X) CUDA_USED_CALLS(X) CUDA_OTHER_CALLS(X) }}
    """
    lines = compile_and_run(tmp_path, source, f"-I{include}").splitlines()
    assert len(lines) > 100
    assert [line for line in lines if not line.endswith(" 1")] == []


def test_constants_and_layouts(tmp_path):
    include = find_in_toolkit("cudaTypedefs.h").parent
    ours = (ROOT / "src/cuda_api/types.h").read_text()
    values = re.findall(r"\b(CU\w+) = \d", ours) + re.findall(r"#define (CU\w+)", ours)
    values += [f"sizeof({name})" for name in re.findall(r"^} (CU\w+);", ours, re.MULTILINE)]
    for body, name in re.findall(r"typedef struct {(.*?)\n} (\w+);", ours, re.DOTALL):
        fields = re.findall(r"(\w+)(?:\[\d+\])?[,;]", "".join(re.findall(r"\n    \S.*", body)))
        values += [f"offsetof({name}, {field})" for field in fields]
    prints = "".join(f'printf("{value} %ld\\n", (long){value});\n' for value in values)

    def printed(header):
        source = (
            f"#include <{header}>\n#include <stddef.h>\n#include <stdio.h>\nint main(){{{prints}}}"
        )
        return compile_and_run(tmp_path, source, f"-I{include}").splitlines()

    assert len(values) > 100
    assert printed("cuda_api/types.h") == printed("cuda.h")


@pytest.mark.parametrize("name", ["libcudart.so.*", "libcudart_static.a"])
def test_the_real_runtime_gets_our_functions(gpu, name):
    runtime = find_in_toolkit(name)
    probe = gpu.folder / "probe"
    source = ROOT / "tests/integration/gpu/runtime_probe.c"
    flags = [
        "-D_GNU_SOURCE",
        "-rdynamic",
        f"-Wl,-rpath,{runtime.parent}",
        "-ldl",
        "-lrt",
        "-pthread",
    ]
    subprocess.run(["cc", source, runtime, *flags, "-o", probe], check=True)
    env = {**gpu.variables, "SIM_VERSION": "13090"}

    def kept(output):
        return dict(line.split() for line in output.splitlines() if not line.startswith("cuda"))

    plain = kept(subprocess.check_output([probe], env=env, text=True))
    ours = kept(gpu.run(probe, env=env).succeeded().stdout)
    listing = (ROOT / "src/cuda_api/calls.h").read_text().split("CUDA_USED_CALLS")[0]
    hooked = {symbol for symbol in plain if re.sub("_pt(ds|sz)$", "", symbol) + "," in listing}
    assert {"cuMemAlloc_v2", "cuMemAllocAsync_ptsz", "cuMemcpyHtoD_v2_ptds"} <= hooked
    assert set(plain.values()) == {"libcuda.so.1"}
    assert ours == {s: "liboverspill.so" if s in hooked else "libcuda.so.1" for s in plain}
