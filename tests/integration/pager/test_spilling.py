"""What is written, what is not, and what the user is told."""

import os
import re
import subprocess
import time
from pathlib import Path

import pytest
from harness import BUILD, MIB, ending


@pytest.mark.parametrize("name", ["fits", "untouched", "zeros"])
def test_nothing_is_written(everywhere, name):
    result = everywhere.case("workloads", name).succeeded()
    assert result.size("wrote") == 0
    assert "spilling" not in result.stderr
    assert result.peak_rss <= 64 * MIB


def test_recycling_does_not_raise_the_peak(each_backend):
    assert each_backend.case("workloads", "fits", ram="4G").succeeded().peak_rss < 36 * MIB


def test_unchanged_chunks_are_written_once(everywhere):
    result = everywhere.case("workloads", "write_once_read_often").succeeded()
    assert 96 * MIB <= result.size("wrote") <= 160 * MIB
    assert result.size("read") >= 4 * 96 * MIB


def test_the_forecast_keeps_part_of_a_cycle(each_backend):
    trace = each_backend.folder / "trace"
    variables = {"OVERSPILL_TEST_TRACE": trace}
    each_backend.case("workloads", "cycles_40_times", ram="256M", env=variables).succeeded()
    replayed = subprocess.check_output([BUILD / "replay", trace], text=True)
    lru, belady, policy, pager = map(float, re.findall(r"\+ +([\d.]+)", replayed)[:4])
    assert lru > 10
    assert belady <= policy < 0.8 * lru
    assert pager < 0.8 * lru


def test_items_picked_at_random_are_read_alone(each_backend):
    result = each_backend.case("workloads", "picks_items", ram="96M").succeeded()
    assert 100 * MIB <= result.size("read") <= 1.7 * 384 * MIB


def test_zero_words_are_packed(each_backend):
    result = each_backend.case("workloads", "half_zeros").succeeded()
    assert 48 * MIB <= result.size("wrote") <= 0.6 * 160 * MIB


def test_one_line_when_spilling_starts_and_a_summary(overspill):
    result = overspill.case("workloads", "write_once_read_often").succeeded()
    start, memory, traffic, finding, _ = result.stderr.splitlines()
    assert "top finding: " in finding
    assert start.endswith(f"more than 64 MiB of RAM; spilling to {overspill.folder}")
    assert 160 * MIB <= result.size("asked for") <= 175 * MIB
    assert result.size("peak resident") == pytest.approx(result.peak_rss, abs=2 * MIB)
    assert "of 64 MiB" in memory
    assert re.search(r"waited [\d.]+ s for the disk", traffic)


def test_quiet(overspill):
    assert overspill.case("workloads", "half_zeros", flags=["--quiet"]).succeeded().stderr == ""


@pytest.mark.parametrize("name", ["planes", "planes_of_one_chunk"])
def test_chunks_split_for_many_planes(each_backend, name):
    result = each_backend.case("workloads", name, ram="128M", timeout=60).succeeded()
    assert result.size("read") <= 3 * 300 * MIB
    assert result.peak_rss <= 128 * MIB


def test_a_mapped_file_forces_no_spilling(each_backend):
    with (each_backend.folder / "data").open("wb") as data:
        data.truncate(200 * MIB)
    result = each_backend.case("workloads", "maps_a_large_file").succeeded()
    assert result.size("wrote") == 0
    assert result.peak_rss < 128 * MIB


def test_without_a_budget_a_mapped_file_stays_mapped(overspill):
    with (overspill.folder / "data").open("wb") as data:
        data.truncate(200 * MIB)
    result = overspill.call("run", overspill.program("workloads"), "maps_a_large_file").succeeded()
    assert result.size("plus") == pytest.approx(200 * MIB, rel=0.05)


@pytest.mark.skipif(
    int(Path("/proc/sys/vm/max_map_count").read_text()) > 1 << 20,
    reason="the limit is out of reach",
)
def test_the_limit_on_mappings_is_kept(overspill):
    overspill.variables["OVERSPILL_FAULTS"] = "signal"  # the other moves frames within one mapping
    # On one processor, the job can outrun the thread that counts its mappings.
    overspill.wrapper = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]
    result = overspill.case("workloads", "scatters_near_the_mapping_limit", ram="1G", disk="4G")
    assert result.succeeded().size("read") > 0


def test_unpageable_memory_over_the_budget(overspill):
    overspill.wrapper = [overspill.program("confine"), "no-ptrace"]
    result = overspill.case("workloads", "too_many_small_blocks").succeeded()
    assert result.stderr.count("going on over budget") == 1


def test_asynchronous_io_ends_the_paging(each_backend):
    result = each_backend.case("workloads", "starts_asynchronous_io").succeeded()
    assert "it uses asynchronous I/O" in result.stderr


@pytest.mark.slow
def test_thrashing_and_wear_are_announced(overspill):
    """Side by side, since each takes about a minute."""
    # On a busy machine with a quick disk, a job waits as long for the processor as for the disk.
    overspill.wrapper = [overspill.program("faulty_disk"), "slow", "50000000"]
    command = ["--ram", "64M", overspill.program("workloads"), "random_reads_for_70_seconds"]
    started = time.monotonic()
    stopped = overspill.start("run", *command, stderr=subprocess.PIPE, text=True)
    going = overspill.start("run", "--keep-going", *command, stderr=subprocess.PIPE, text=True)
    command[-1] = "writes_for_48_seconds"
    wearing = overspill.start("run", "--quiet", *command, stderr=subprocess.PIPE, text=True)
    with ending(stopped), ending(going), ending(wearing):
        warning = next(line for line in stopped.stderr if "is thrashing" in line)
        assert time.monotonic() - started < 20
        assert 240 <= int(re.search(r"--ram (\d+)M would do", warning)[1]) <= 384
        assert stopped.wait() == 125
        assert time.monotonic() - started > 55
        assert "thrashed for a minute" in stopped.stderr.read()
        assert going.wait() == 0
        messages = going.stderr.read()
        assert "keeping going" in messages
        assert "TB a day" not in messages
        assert 1 < float(re.search(r"([\d.]+) TB a day", wearing.stderr.read())[1]) < 3


def test_waiting_for_the_disk_is_not_thrashing(overspill):
    result = overspill.case("workloads", "sweeps_for_10_seconds").succeeded()
    assert result.size("read") > 240 * MIB
    assert "thrash" not in result.stderr
