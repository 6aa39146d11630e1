"""The ways to install that CI leaves out."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from harness import MIB, ROOT, Overspill
from installing import (
    call,
    check_command,
    check_import,
    check_pip_install,
    check_shared_files,
    new_python,
    pip,
    tool,
)

MAIN_JOB = [sys.executable, ROOT / "examples" / "train_mask_rcnn.py"]
MAIN_JOB += ["--steps=1", "--batch=1", "--height=192", "--width=256"]


def test_the_sdist(wheel, folder):
    (sdist,) = wheel.parent.glob("*.tar.gz")
    check_pip_install(sdist, folder)


def test_the_main_job(wheel, folder):
    pip(new_python(folder / "env"), "install", wheel)
    result = Overspill(folder / "env", folder).call("run", "--ram", "900M", *MAIN_JOB, timeout=600)
    assert result.succeeded().stdout.split("digest")[1] == call(*MAIN_JOB).split("digest")[1]
    assert result.size("read") > 50 * MIB


def test_pip_target_and_enable(wheel, folder):
    target = folder / "my packages"
    pip(sys.executable, "install", "--target", target, wheel)
    check_command(target, folder)
    job = [sys.executable, ROOT / "tests/integration/offload/jobs.py", "enabled", "yes"]
    assert call(*job, env={"PYTHONPATH": target}, cwd=folder).split()[1] == "True"


def test_pip_user(wheel, folder):
    python = Path(sys.base_prefix, "bin", "python3")
    user = {"PYTHONUSERBASE": folder / "user", "PIP_BREAK_SYSTEM_PACKAGES": 1}
    pip(python, "install", "--user", wheel, env=user)
    check_command(folder / "user", folder)
    check_import(python, **user)


def test_pipx(wheel, folder):
    places = {
        "PIPX_HOME": folder / "pipx",
        "PIPX_BIN_DIR": folder / "bin",
        "PIPX_MAN_DIR": folder / "man",
        "XDG_DATA_HOME": folder / "data",
    }
    call(tool("pipx"), "install", wheel, env=places)
    check_command(folder, folder)


@pytest.mark.parametrize("links", ["hardlink", "symlink"])
def test_uv(wheel, folder, links):
    places = {
        "UV_CACHE_DIR": folder / "cache",
        "UV_TOOL_DIR": folder / "tools",
        "UV_TOOL_BIN_DIR": folder / "bin",
    }
    python = new_python(folder / "env")
    for kind in ("pip", "tool"):
        options = ["--offline", "--link-mode", links, "--python", python]
        call(tool("uv"), kind, "install", *options, wheel, env=places)
    check_command(folder / "env", folder)
    check_import(python)
    check_command(folder, folder)


def test_cmake_install_can_be_moved(folder):
    call("cmake", "-S", ROOT, "-B", folder / "build")
    call("cmake", "--build", folder / "build", "-j", str(os.cpu_count()))
    call("cmake", "--install", folder / "build", "--prefix", folder / "first")
    call("rm", "-r", folder / "build")
    prefix = (folder / "first").rename(folder / "my tools")
    check_command(prefix, folder)
    check_shared_files(prefix)
    check_import(sys.executable, PYTHONPATH=prefix / "lib" / "overspill" / "python")


def failed_install(folder, **variables):
    with pytest.raises(subprocess.CalledProcessError) as failure:
        pip(new_python(folder), "install", ROOT, env=variables, stderr=subprocess.STDOUT)
    return failure.value.output


def test_missing_libraries_are_named(folder):
    nowhere = f"-DCMAKE_FIND_ROOT_PATH={folder} -DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY"
    output = failed_install(folder, CMAKE_ARGS=nowhere)
    assert "apt-get install libxxhash-dev libjansson-dev libpcre2-dev" in output
    assert "dnf install xxhash-devel jansson-devel pcre2-devel" in output


def test_a_missing_compiler_is_named(folder):
    assert "apt-get install build-essential" in failed_install(folder, PATH=folder / "bin")
