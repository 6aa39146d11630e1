"""The portable wheel, on this machine's glibc and on the oldest that it claims."""

import shutil
import tempfile
import zipfile
from pathlib import Path

import pytest
from harness import BUILD, MIB, ROOT
from installing import VERSION, call, check_pip_install, new_python, pip, tool, tools

# Between them they use every family of wrappers.
CASES = [
    ("probes", "waits_that_take_a_clock"),
    ("probes", "descriptors_masks_and_forks"),
    ("allocator", "realloc_keeps_contents"),
    ("processes", "fork_then_both_write"),
    ("threads", "futex_waits_are_restarted"),
    ("threads", "stacks_come_from_malloc"),
]


def binaries(prefix):
    return [prefix / "bin" / "overspill", *prefix.rglob("*.so")]


def move_to_glibc_2_28(prefix):
    """Gives the command the old loader and libraries, and builds the programs for them."""
    libraries = tools() / "toolchain/x86_64-conda-linux-gnu/sysroot/lib64"
    programs = [prefix / "programs" / name for name in sorted({name for name, _ in CASES})]
    for program in programs:
        call(
            tools() / "toolchain/bin/x86_64-conda-linux-gnu-gcc",
            *["-O2", "-fno-builtin", "-D_GNU_SOURCE", f"-I{ROOT}/tests", "-o", program],
            ROOT / "tests/support/programs" / f"{program.name}.c",
            "-Dclosefrom(first)=for (int fd = first; fd < 1024; fd++) close(fd)",
            *["-Wl,--as-needed", "-pthread", "-ldl"],
        )
    for program in [*programs, prefix / "bin" / "overspill"]:
        call(tool("patchelf"), "--set-interpreter", libraries / "ld-linux-x86-64.so.2", program)
        call(tool("patchelf"), "--force-rpath", "--set-rpath", libraries, program)
        preload = {"LD_PRELOAD": prefix / "libexec/overspill/liboverspill.so"}
        loaded = call(program, env={**preload, "LD_TRACE_LOADED_OBJECTS": 1})
        assert all(str(libraries) in line for line in loaded.splitlines() if "=>" in line)


@pytest.fixture(scope="module", params=["this-glibc", "glibc-2.28"])
def prefix(wheel, request):
    with tempfile.TemporaryDirectory(prefix="overspill-test-", dir="/var/tmp") as name:
        prefix = Path(name)
        prefix.chmod(0o755)
        pip(new_python(prefix), "install", "--no-index", wheel)
        shutil.copytree(BUILD / "programs", prefix / "programs")
        if request.param == "glibc-2.28":
            move_to_glibc_2_28(prefix)
        yield prefix


def test_one_wheel_for_every_python_and_glibc_2_28(wheel):
    assert wheel.name == f"overspill-{VERSION}-py3-none-manylinux_2_28_x86_64.whl"
    verdict = " ".join(call(tool("auditwheel"), "show", wheel).split())
    minor = verdict.split('following platform tag: "manylinux_2_')[1].split("_")[0]
    assert int(minor) <= 28
    with zipfile.ZipFile(wheel) as archive:
        assert b"Requires-" not in archive.read(f"overspill-{VERSION}.dist-info/METADATA")
        assert not [name for name in archive.namelist() if ".libs/" in name]


def test_pip_install_and_uninstall(wheel, folder):
    prefix = check_pip_install(wheel, folder)
    for binary in binaries(prefix):
        assert call(tool("patchelf"), "--print-rpath", binary).strip() == ""
    pip(prefix / "bin" / "python", "uninstall", "--yes", "overspill")
    left = [path for path in prefix.rglob("*") if path.is_file()]
    assert [path for path in left if "overspill" in str(path.relative_to(prefix))] == []


@pytest.mark.parametrize(("program", "name"), CASES)
def test_programs_spill(each_backend, program, name):
    assert each_backend.case(program, name).succeeded().size("wrote") > 16 * MIB
