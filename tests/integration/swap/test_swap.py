"""Memory that does not come from malloc's large blocks keeps to the budget too."""

import ctypes.util
import re
import sys

import pytest
from harness import MIB, cases
from recording import record, report

LONG = ("swapped", "many_small_purges")
PROGRAMS = [case for case in cases("swapped") + cases("paused") if case != LONG]
JEMALLOC = {"LD_PRELOAD": ctypes.util.find_library("jemalloc")}
ANNOTATIONS = """
import gc
gc.disable()
rows = [{"id": i, "name": f"img_{i:09d}.jpg", "box": [i * 0.5, 1.0 + i]} for i in range(300_000)]
print(sum(row["box"][1] for row in rows))
"""
FORKED = """
import os
for worker in range(3):
    if os.fork() == 0:
        os._exit(sum(row["id"] for row in rows) != 300_000 * 299_999 // 2)
assert [os.wait()[1] for _ in range(3)] == [0, 0, 0]
"""
ARROW = """
import pyarrow as pa, pyarrow.compute as pc
columns = [pa.repeat(float(n), 1 << 20) for n in range(50)]
assert pa.default_memory_pool().backend_name != "system"
print(sum(pc.sum(column).as_py() for column in columns) / (1 << 20))
"""
POLARS = """
import polars as pl
columns = [pl.repeat(float(n), 1 << 20, eager=True) for n in range(50)]
print(sum(column.sum() for column in columns) / (1 << 20))
"""
SUM_OF_BOXES = f"{300_000 * 300_001 / 2}\n"


@pytest.mark.parametrize(("program", "name"), PROGRAMS)
def test_programs_cannot_tell(user, program, name):
    assert user.case(program, name).succeeded().size("wrote") > 30 * MIB


@pytest.mark.slow
def test_purges_do_not_use_up_the_mappings(overspill):
    overspill.case(*LONG).succeeded()


@pytest.mark.parametrize("seed", ["1", "2"])
def test_allocators_calls_agree_with_plain_memory(everywhere, seed):
    assert everywhere.case("mapping_model", seed).succeeded().size("read") > 100 * MIB


@pytest.mark.parametrize("library", ["jemalloc", "tcmalloc_minimal"])
def test_operator_new_of_a_preloaded_allocator(user, library):
    preload = {"LD_PRELOAD": ctypes.util.find_library(library)}
    command = user.program("swapped"), "operator_new"
    result = user.run_tree(*command, ram="96M", env=preload).succeeded()
    assert result.size("wrote") > 60 * MIB
    assert result.peak_pss <= 96 * MIB


@pytest.mark.parametrize("script", [ARROW, POLARS], ids=["arrow", "polars"])
def test_a_library_with_its_own_allocator(each_backend, script):
    pool = {"ARROW_DEFAULT_MEMORY_POOL": "mimalloc"}
    result = each_backend.run_tree(sys.executable, "-c", script, ram="250M", env=pool).succeeded()
    assert result.stdout == f"{sum(range(50)):.1f}\n"
    assert result.size("wrote") > 150 * MIB
    assert result.peak_pss <= 250 * MIB


@pytest.mark.parametrize(("flags", "pools"), [(["--ram=1G"], "system 1"), ([], "mimalloc None")])
def test_libraries_use_malloc_only_in_a_given_budget(overspill, flags, pools):
    script = """
import os, pyarrow as pa
print(pa.default_memory_pool().backend_name, os.getenv("TF_ONEDNN_USE_SYSTEM_ALLOCATOR"))
"""
    result = overspill.call("run", *flags, "--", sys.executable, "-c", script)
    assert result.succeeded().stdout == f"{pools}\n"


def test_python_objects_that_workers_copy(each_backend):
    result = each_backend.run_tree(sys.executable, "-c", ANNOTATIONS + FORKED, ram="200M")
    assert result.succeeded().stdout == SUM_OF_BOXES
    assert result.size("wrote") > 100 * MIB
    assert result.peak_pss <= 200 * MIB


def test_a_budget_that_cannot_be_kept_causes_no_endless_swapping(overspill):
    script = """
import mmap, time
unspillable = mmap.mmap(-1, 50 << 20, mmap.MAP_SHARED | 0x4000)  # MAP_NORESERVE
for _ in range(50):
    unspillable.write(b"x" * (1 << 20))
rows = [bytes(400) for _ in range(200_000)]
def written(): return int(open("/proc/self/io").read().split()[3])
def read_for(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        sum(map(len, rows))
read_for(3)
before = written()
read_for(2)
print(written() - before)
"""
    assert int(overspill.run(sys.executable, "-c", script).succeeded().stdout) < 100 * MIB


def test_objects_that_fit_are_left_alone(overspill):
    result = overspill.run(sys.executable, "-c", ANNOTATIONS, ram="256M").succeeded()
    assert result.size("wrote") == 0


def test_large_blocks_make_room_first(overspill):
    script = f"""
blocks = [bytearray([n]) * (8 << 20) for n in range(40)]
{ANNOTATIONS}
assert not [line for line in open("/proc/self/maps") if "rw-p" in line and "(deleted)" in line]
"""
    result = overspill.run(sys.executable, "-c", script, ram="300M").succeeded()
    assert result.size("wrote") > 100 * MIB


def refusal(result):
    assert "going on over budget" in result.succeeded().stderr
    return re.search(r"process \d+ \(.*", result.stderr)[0]


def test_without_ptrace_it_says_whose_memory_stays(overspill):
    overspill.wrapper = [overspill.program("confine"), "no-ptrace"]
    said = refusal(overspill.case("swapped", "operator_new", env=JEMALLOC))
    assert re.search(r"\d\d+ MiB in mappings such as libjemalloc", said)
    assert "ptrace_scope" in said


def test_with_a_full_disk_nothing_is_lost(overspill):
    result = overspill.case("swapped", "operator_new", disk="16M", env=JEMALLOC)
    assert "raise --disk" in refusal(result)


def test_what_a_driver_may_have_pinned_stays(in_namespace):
    """Python's own objects still go."""
    script = f"""
import ctypes, mmap, os
device = mmap.mmap(os.open("/dev/full", os.O_RDWR), 4096, mmap.MAP_PRIVATE)
reserve = mmap.mmap(-1, 80 << 20, mmap.MAP_PRIVATE | 0x4000)  # MAP_NORESERVE
for _ in range(80):
    reserve.write(b"x" * (1 << 20))
{ANNOTATIONS}
start = ctypes.addressof(ctypes.c_char.from_buffer(reserve))
spans = [line.split()[0].split("-") for line in open("/proc/self/maps") if "(deleted)" in line]
assert not any(start <= int(first, 16) < start + len(reserve) for first, _ in spans)
"""
    overspill = in_namespace("mount --bind /dev/zero /dev/full")
    result = overspill.run(sys.executable, "-c", script, ram="64M")
    assert "a device's driver" in refusal(result)
    assert result.size("wrote") > 30 * MIB


@pytest.mark.slow
def test_mapped_weights_spill_and_are_reported_as_weights(overspill):
    script = """
import torch
def layers(): return torch.nn.Sequential(*[torch.nn.Linear(2048, 2048, False) for _ in range(16)])
with torch.device("meta"):
    model = layers()
torch.save({name: torch.full((2048, 2048), 1 / 2048) for name in model.state_dict()}, "weights")
model.load_state_dict(torch.load("weights", mmap=True), assign=True)
model(torch.ones(2048)).sum().backward()
torch.optim.SGD(model.parameters(), lr=1).step()
print({float(weight.detach().min()) for weight in model.parameters()})
"""
    flags = "--ram", "500M", "--disk", "2G"
    result = record(overspill, sys.executable, "-c", script, flags=flags)
    assert result.succeeded().stdout == f"{{{1 / 2048 - 1}}}\n"
    assert result.size("peak resident") <= 500 * MIB
    assert report(overspill)["memories"][0]["kinds"]["weights"] // MIB == 256


def test_a_record_counts_what_is_swapped(overspill):
    record(overspill, sys.executable, "-c", ANNOTATIONS, flags=("--ram", "64M")).succeeded()
    advised = report(overspill)["memories"][0]["unspilled_budget_bytes"]
    assert advised < 256 * MIB
    assert overspill.run(sys.executable, "-c", ANNOTATIONS, ram=f"{advised}B").size("wrote") == 0


def test_code_that_purges_in_assembly_is_left_alone(overspill):
    result = overspill.case("purger", "purged_pages_are_zero").succeeded()
    assert result.size("wrote") == 0
    named = re.search(r"(\d+) MiB in mappings such as purger's", result.stderr)
    assert 60 <= int(named[1]) <= 80  # it may still be filling them
