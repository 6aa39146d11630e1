"""The pager and the default budget on Debian's kernel, in real cgroups, as an ordinary user."""

import contextlib
import functools
import itertools
import re
import tempfile
from pathlib import Path

import pytest
from guest import FILE_SYSTEMS, booted
from harness import MIB, cases

PROGRAMS = ["allocator", "mappings", "system_calls", "signals", "threads", "processes"]
PROGRAMS += ["stacks", "masks", "roads", "endings", "peers", "rings", "swapped", "paused"]
# The mount, and the files for a limit, for one that only slows a job down, and for the peak.
VERSIONS = {
    "v1": ("-t cgroup -o memory", "limit_in_bytes", "limit_in_bytes", "max_usage_in_bytes"),
    "v2": ("-t cgroup2", "max", "high", "peak"),
}
NAMES = itertools.count()


@pytest.fixture(scope="module")
def guests():
    """Gives the guest for a version of cgroups, which is booted when it is first asked for."""
    with contextlib.ExitStack() as stack:

        @functools.lru_cache(None)
        def guest_for(version):
            mount, *files = VERSIONS[version]
            folder = stack.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp"))
            guest = stack.enter_context(booted(Path(folder)))
            guest.files = files
            guest.sh(f"mkdir /cgroup; mount {mount} none /cgroup").succeeded()
            if version == "v2":
                guest.sh("echo +memory >/cgroup/cgroup.subtree_control").succeeded()
            return guest

        yield guest_for


@pytest.fixture
def guest(guests, version):
    return guests(version)


def on(version, *values, is_long=False):
    marks = [pytest.mark.xdist_group(version), *[pytest.mark.long] * is_long]
    return pytest.param(version, *values, marks=marks)


def both_versions(short):
    """The short form has only one."""
    versions = [on(version, is_long=version != short) for version in VERSIONS]
    return pytest.mark.parametrize("version", versions)


def in_cgroup(guest, mib, script):
    """The script has `run`, the cgroup's files, and functions that know a hog by its size."""
    limit, soft_limit, peak = (f"$group/memory.{name}" for name in guest.files)
    return guest.sh(f"""
        group=/cgroup/{next(NAMES)}; limit={limit}; soft_limit={soft_limit}; peak={peak}
        mkdir $group; echo {mib}M >$limit; echo $$ >$group/cgroup.procs
        export OVERSPILL_SPILL_DIR=/ext4; cd /ext4
        run() {{ confine container overspill run "$@"; }}
        hog_of() {{
            for pid in $(cat $group/cgroup.procs); do
                case $(tr '\\0' ' ' 2>/dev/null </proc/$pid/cmdline) in "hog $1 "*) echo $pid; esac
            done
        }}
        resident() {{ awk '/^RssAnon/ {{ print int($2 / 1024) }}' /proc/$(hog_of $1)/status; }}
        finish() {{ kill -USR1 $(hog_of $1); }}
        await() {{ until grep -qs filled $1; do usleep 100000; done; }}
        set -e
        {script}
    """)


def each_case():
    """An emulated processor is slow, so the versions and the file systems take turns."""
    found = [case for program in PROGRAMS for case in cases(program)]
    found.remove(("swapped", "many_small_purges"))  # too large for these disks
    for case, version, file_system in zip(found, *map(itertools.cycle, (VERSIONS, FILE_SYSTEMS))):
        yield on(version, file_system, *case, is_long=True)


@pytest.mark.parametrize(("version", "file_system", "program", "name"), list(each_case()))
def test_the_pagers_programs(guest, file_system, program, name):
    """With swap, so that the kernel may take pages too. Rings need a user who is not confined."""
    run = "overspill run" if program == "rings" else "run"
    command = f"{run} --ram 64M --spill-dir /{file_system} {program} {name}"
    script = f"cd /{file_system}; swapon /dev/vdd; trap 'swapoff /dev/vdd' EXIT; {command}"
    assert in_cgroup(guest, 256, script).succeeded().size("wrote") > 0


@both_versions(short="v1")
def test_plain_it_is_killed(guest):
    assert in_cgroup(guest, 128, "hog 256").status == 137


@pytest.mark.parametrize("file_system", FILE_SYSTEMS)
@both_versions(short="v1")
def test_the_default_budget_fits_the_cgroup(guest, file_system):
    result = in_cgroup(guest, 128, f"run --spill-dir /{file_system} hog 160").succeeded()
    assert 64 * MIB < result.size("peak resident") < 128 * MIB


@both_versions(short="v2")
def test_it_gives_way_to_a_neighbour_and_takes_the_room_back(guest):
    script = """
        run hog 160 100 >out & job=$!
        await out; resident 160
        hog 152 100 20 >other & neighbour=$!
        await other; sleep 1; resident 160
        finish 152; wait $neighbour
        for i in $(seq 30); do [ $(resident 160) -lt 150 ] || break; sleep 1; done; resident 160
        finish 160; wait $job; rm out other
    """
    result = in_cgroup(guest, 256, script).succeeded()
    before, beside, after = map(int, result.stdout.split())
    assert before >= 160 and beside < 90 and after >= 150
    assert "its budget has fallen" in result.stderr


@both_versions(short="v1")
def test_it_follows_a_limit_down(guest):
    """In steps, since the kernel kills at once for a limit that is below what is in use."""
    script = """
        run hog 192 100 >out & job=$!
        await out
        for mib in 230 210 190 170 150 130; do echo ${mib}M >$limit; sleep 1; done
        resident 192; finish 192; wait $job; rm out
    """
    assert int(in_cgroup(guest, 256, script).succeeded().stdout) < 110


@pytest.mark.parametrize("pause", [0, pytest.param(2, marks=pytest.mark.long)])
@both_versions(short="v2")
def test_launchers_share_a_cgroup(guest, pause):
    script = f"""
        for mib in 200 208 216; do run hog $mib 300 >out$mib & jobs="$jobs $!"; sleep {pause}; done
        for mib in 200 208 216; do await out$mib; done
        shares() {{ for mib in 200 208 216; do resident $mib; done; }}
        for i in $(seq 20); do
            sleep 1; shares >now; ! awk '$1 <= 50 || $1 >= 110 {{ exit 1 }}' now || break
        done
        cat now; rm now
        for mib in 200 208 216; do finish $mib; done
        for job in $jobs; do wait $job; done; rm out2*
    """
    shares = list(map(int, in_cgroup(guest, 320, script).succeeded().stdout.split()))
    assert len(shares) == 3 and all(50 < share < 110 for share in shares), shares


@both_versions(short="v1")
def test_files_in_shared_memory_count(guest):
    script = """
        trap 'rm /dev/shm/file' EXIT
        run sh -c 'hog 160 100 >out & until grep -qs filled out; do usleep 50000; done
                   for i in $(seq 32); do
                       head -c 4194304 /dev/zero >>/dev/shm/file; usleep 200000
                   done
                   kill -USR1 $!; wait $!'
        rm out
    """
    assert in_cgroup(guest, 256, script).succeeded().size("wrote") > 0


@pytest.mark.parametrize(
    ("version", "file_system"),
    [
        on(*pair, is_long=pair != ("v2", "xfs"))
        for pair in itertools.product(VERSIONS, FILE_SYSTEMS)
    ],
)
def test_an_allocators_range_fits_the_cgroup(guest, file_system):
    """Under a real limit, which the page cache of the swap file counts against."""
    command = f"run --spill-dir /{file_system} swapped a_fork_keeps_its_own_view"
    assert in_cgroup(guest, 112, command).succeeded().size("wrote") > 0


@both_versions(short="v1")
def test_swap_works_under_ubuntus_rule_for_ptrace(guest):
    script = """
        scope=/proc/sys/kernel/yama/ptrace_scope; echo 1 >$scope; trap 'echo 0 >$scope' EXIT
        run --ram 64M sh -c 'paused the_first_thread_has_ended; true'
    """
    assert in_cgroup(guest, 256, script).succeeded().size("wrote") > 16 * MIB


@both_versions(short="v2")
def test_swap_is_not_room(guest):
    script = """
        echo 64M >$soft_limit; swapon /dev/vdd; trap 'swapoff /dev/vdd' EXIT
        run --ram 96M hog 128
    """
    assert in_cgroup(guest, 256, script).succeeded().size("wrote") > 32 * MIB


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("hog 256 0 200", r"the kernel killed process \d+ \(hog\) for lack of memory"),
        ("sh -c 'hog 256 0 200; sleep 1'", r"process \d+ \(hog\) ended just as the kernel killed"),
    ],
)
@both_versions(short="v2")
def test_a_kill_is_explained(guest, command, words):
    result = in_cgroup(guest, 128, f"run --ram 512M {command}")
    assert re.search(f"{words}.* at its cgroup's limit of 128 MiB", result.stderr), result.stderr
    assert 64 * MIB < result.size("the job held") <= 128 * MIB
    assert "--ram is 512 MiB, and there was room for" in result.stderr


@both_versions(short="v1")
def test_another_kill_is_not_blamed_on_memory(guest):
    result = in_cgroup(guest, 128, "run sh -c 'kill -9 $$'")
    assert result.status == 137 and "lack of memory" not in result.stderr


@pytest.mark.parametrize("command", ["hog 480", "workers 160 2"])
@both_versions(short="v2")
def test_the_peak_is_the_kernels(guest, command):
    result = in_cgroup(guest, 900, f"run {command} >/dev/null; cat $peak").succeeded()
    assert result.size("peak resident") == pytest.approx(int(result.stdout), rel=0.03)


@both_versions(short="v1")
def test_btrfs_does_not_copy_the_spill_file(guest):
    script = """
        run --ram 64M --spill-dir /btrfs hog 96 100 >out & job=$!
        await out
        for fd in /proc/$(hog_of 96)/fd/*; do
            case $(readlink $fd) in /btrfs/*) copies_on_write $fd; esac
        done
        finish 96; wait $job; rm out
    """
    assert in_cgroup(guest, 256, script).succeeded().stdout.split() == ["no"]


@both_versions(short="v1")
def test_an_overlay_on_ram_is_no_disk(guest):
    script = """
        overlay() { mkdir -p $1/lower $1/upper $1/work $1/top; chmod 777 $1/upper
            mount -t overlay -o lowerdir=$1/lower,upperdir=$1/upper,workdir=$1/work none $1/top; }
        overlay /ext4/layers; overlay /dev/shm/layers
        run --spill-dir /ext4/layers/top --ram 64M hog 96
        run --spill-dir /dev/shm/layers/top true
    """
    result = in_cgroup(guest, 256, script)
    assert "right" in result.stdout and "it is kept in RAM" in result.stderr


@pytest.mark.parametrize("file_system", FILE_SYSTEMS)
@both_versions(short="v1")
def test_a_full_disk_is_named(guest, file_system):
    script = f"""
        cd /{file_system}; trap 'rm ballast; sync' EXIT; sync
        fallocate -l $(($(df -k . | awk 'NR == 2 {{ print $4 }}') - 100000))K ballast
        run --ram 64M --disk 8G --spill-dir . disk allocates_until_refused
    """
    assert "No space left on device" in in_cgroup(guest, 256, script).stderr
