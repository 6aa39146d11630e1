"""The sources keep to the table of folders in docs/architecture.md, and to its other rules."""

import functools
import re
import subprocess
from pathlib import Path

from harness import BUILD, ROOT

SOURCE = ROOT / "src"
TESTS = ROOT / "tests"


def texts(root):
    files = [*root.rglob("*.[ch]"), *root.rglob("*.cpp")]
    return {str(file.relative_to(root)): file.read_text() for file in files}


def includes(root=SOURCE):
    """From each file's path to those of the project's headers that it names."""
    return {file: re.findall(r'#include "(.+\.h)"', text) for file, text in texts(root).items()}


def folder_of(path):
    return str(Path(path).parent)


def stands_on():
    table = (ROOT / "docs/architecture.md").read_text()
    rows = re.findall(r"^\| `src/([\w/]+)/` \|[^|]*\|([^|]*)\|", table, re.MULTILINE)
    return {folder: re.findall(r"`([\w/]+)`", below) for folder, below in rows}


def reachable(graph, start):
    found, waiting = set(), list(graph[start])
    while waiting:
        node = waiting.pop()
        if node not in found:
            found.add(node)
            waiting += graph[node]
    return found


def cycles(graph):
    return sorted(node for node in graph if node in reachable(graph, node))


@functools.lru_cache(None)
def symbols():
    """For each C file, the global symbols that it defines and those that it uses."""
    found = {}
    for file in SOURCE.rglob("*.c"):
        built = next(BUILD.glob(f"CMakeFiles/*.dir/{file.relative_to(ROOT)}.o"))
        lines = subprocess.check_output(["nm", "-gP", built], text=True).splitlines()
        kinds = dict(line.split()[:2] for line in lines)
        used = {name for name, kind in kinds.items() if kind == "U"}
        found[str(file.relative_to(SOURCE))] = (kinds.keys() - used, used)
    return found


def test_the_table_has_every_folder_and_no_cycle():
    assert set(stands_on()) == set(map(folder_of, includes()))
    assert cycles(stands_on()) == []


def test_a_folder_includes_only_what_it_stands_on():
    table = stands_on()
    wrong = []
    for file, headers in includes().items():
        allowed = {folder_of(file)} | reachable(table, folder_of(file))
        wrong += [(file, header) for header in headers if folder_of(header) not in allowed]
    assert wrong == []


def test_the_runtime_and_the_tools_never_meet():
    table = stands_on()
    for folder in table:
        tops = {each.split("/")[0] for each in {folder} | reachable(table, folder)}
        assert not {"runtime", "tools"} <= tops, folder


def test_no_header_includes_itself():
    assert cycles(includes()) == []


def test_no_files_call_each_other_in_a_circle():
    found = symbols()
    # A wrapper's names are libc's and the driver's, which is whom the other files mean by them.
    home = {
        name: file
        for file, (defined, _) in found.items()
        for name in defined
        if not file.startswith("runtime/preload/") or re.match("(next|bootstrap|buffers)_", name)
    }
    calls = {file: {home[name] for name in used & home.keys()} for file, (_, used) in found.items()}
    assert "runtime/pager/reclaim.c" in calls["runtime/pager/fault.c"]
    assert cycles(calls) == []


def test_policies_have_no_globals_and_no_clock():
    policies = {
        file: names
        for file, names in symbols().items()
        if re.search(r"pager/(policy|table)/|predict/|streaming/plan/|(flush|offload)_policy", file)
    }
    assert len(policies) >= 10
    for file, (_, used) in policies.items():
        assert not used & {"pager", "job", "sys_now", "clock_gettime", "getenv"}, file
        variables = re.findall(r"^ *static (?!const|inline)[^(\n]*[;=]", texts(SOURCE)[file], re.M)
        assert variables == [], file


def test_only_arch_knows_the_processor():
    signs = re.compile(
        r"x86|X86|ia32|immintrin|_mm\d*_|\bgregs\b|REG_[A-Z]|GLIBC_2|lib64|dwarf_cfa|%r[a-z]{2}\b"
        r"|\bSYS_(open|poll|fork|dup2|pipe|readlink|stat)\b"
    )
    found = {file: signs.search(text) for file, text in texts(SOURCE).items()}
    assert found["arch/x86_64.h"]
    assert [(file, sign[0]) for file, sign in found.items() if sign and "arch/" not in file] == []


def test_every_lock_in_the_job_has_a_rank():
    declaration = re.compile(r"pthread_(mutex|rwlock|spinlock)_t \w+( =|;)")
    for file, text in texts(SOURCE).items():
        assert not declaration.search(text) or "rank_enter(" in text, file


def test_the_tests_stand_on_support_and_the_simulator():
    stands = {
        "support": set(),
        "simulator": {"support"},
        "fuzz": {"support"},
        "foreign": {"support"},
        "unit": {"support", "simulator", "fuzz"},
        "integration": {"support", "simulator"},
    }
    for file, headers in includes(TESTS).items():
        top = file.split("/")[0]
        theirs = {header.split("/")[0] for header in headers if (TESTS / header).exists()}
        assert theirs <= {top} | stands[top], file
