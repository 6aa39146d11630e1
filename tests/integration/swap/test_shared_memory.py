"""Shared memory that does not fit is backed by the spill folder."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from harness import MIB, cases, ending, is_running, wait_until
from summed_pss import descendants

SMALL_SHM = "mount -t tmpfs -o size=16M none /dev/shm"
LOADER = """
import sys, time, torch
torch.multiprocessing.set_sharing_strategy(sys.argv[1])
class Images(torch.utils.data.Dataset):
    def __len__(self): return 96
    def __getitem__(self, index): return torch.full((1 << 19,), float(index))
total = 0
for batch in torch.utils.data.DataLoader(Images(), batch_size=4, num_workers=4):
    total += int(batch.double().mean(1).sum())
    if sys.argv[2:]:
        time.sleep(1)
        print("loading", flush=True)
        time.sleep(100)
print(total)
"""


@pytest.mark.parametrize(("program", "name"), cases("segments"))
def test_programs(user, in_namespace, program, name):
    result = in_namespace(SMALL_SHM).case(program, name, disk="128M").succeeded()
    assert result.size("at most") >= 6 * MIB
    assert result.size("peak resident") <= 64 * MIB


def test_they_die_of_it_plain(overspill, in_namespace):
    command = [*in_namespace(SMALL_SHM).wrapper, overspill.program("segments")]
    assert subprocess.run([*command, "space_is_given_back"]).returncode == -signal.SIGBUS


def test_what_fits_stays(overspill):
    result = overspill.call("run", overspill.program("segments"), "anonymous_and_over_the_budget")
    assert "shared memory" not in result.succeeded().stderr


def test_a_full_disk_is_named(in_namespace):
    overspill = in_namespace(SMALL_SHM)
    result = overspill.case("segments", "space_is_given_back", disk="16M")
    assert result.status == 128 + signal.SIGBUS
    assert "cannot back 24 MiB of shared memory" in result.stderr
    assert "raise --disk" in result.stderr


@pytest.mark.parametrize("strategy", ["file_descriptor", "file_system"])
def test_a_data_loader_finishes(in_namespace, strategy):
    command = sys.executable, "-c", LOADER, strategy
    result = in_namespace(SMALL_SHM).call("run", "--disk", "1G", *command).succeeded()
    assert result.stdout == f"{sum(range(96))}\n"
    assert "does not fit in /dev/shm, which has 16 MiB" in result.stderr


def test_nothing_is_left_after_kill_9(in_namespace):
    overspill = in_namespace(SMALL_SHM)
    command = sys.executable, "-c", LOADER, "file_descriptor", "wait"
    launcher = overspill.start("run", "--disk", "1G", *command, stdout=subprocess.PIPE)
    with ending(launcher):
        assert launcher.stdout.readline() == b"loading\n"
        shm = os.open(f"/proc/{launcher.pid}/root/dev/shm", os.O_RDONLY)
        held = [str(fd.readlink()) for fd in Path(f"/proc/{launcher.pid}/fd").iterdir()]
        assert sum(str(overspill.folder) in path for path in held) >= 4
        processes = descendants(launcher.pid)
    wait_until(lambda: not any(map(is_running, processes)))
    assert os.listdir(shm) == []
    assert list(overspill.folder.iterdir()) == []
    os.close(shm)
